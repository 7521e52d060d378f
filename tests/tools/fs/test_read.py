"""fs_read: pages, encodings, images, and things that are not text."""

import base64
import json
import os
import re
import tracemalloc

import pytest

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
JAPANESE = "これは日本語の文章です。設定ファイルを読み込んで、結果を表示します。"
RUSSIAN = "Это файл настроек. Программа читает настройки при запуске и выводит результат."


async def follow_pages(agent, path):
    """Every line of a file, got by doing what each page's last note says."""
    lines, where = {}, {}
    while True:
        rows = (await agent.ok("fs_read", path=path, **where)).split("\n")
        for number, _, text in (row.partition("\t") for row in rows if row[0] != "["):
            lines[int(number)] = lines.get(int(number), "") + text
        if "Repeat the call" not in rows[-1]:
            return list(lines.values())
        where = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", rows[-1])}


async def test_slices_and_tails(project):
    project.write({"f": "a\nb\nc\nd", "empty": "", "blank": "\n"})
    async with project.agent() as agent:
        assert await agent.ok("fs_read", path="f") == "1\ta\n2\tb\n3\tc\n4\td"
        assert await agent.ok("fs_read", path="f", offset=2, limit=1) == (
            "2\tb\n[More follows, to line 4. Repeat the call with offset=3.]"
        )
        assert await agent.ok("fs_read", path="f", offset=-2) == "3\tc\n4\td"
        assert await agent.ok("fs_read", path="f", offset=-99) == "1\ta\n2\tb\n3\tc\n4\td"
        assert await agent.ok("fs_read", path="empty") == "[The file is empty.]"
        assert await agent.ok("fs_read", path="blank") == "1\t"
        assert "has 4 lines" in await agent.fails("invalid", "fs_read", path="f", offset=10**30)
        assert "shorter line 1" in await agent.fails("invalid", "fs_read", path="f", column=9)


async def test_lines_are_numbered_as_git_numbers_them(project):
    project.commit({"f": "a\fb\u2028c\x85d\re\r\nneedle\n"})
    assert project.git("grep", "-hn", "needle") == "2:needle\n"
    async with project.agent() as agent:
        assert (await agent.ok("fs_read", path="f")).endswith("e\n2\tneedle")


@pytest.mark.parametrize(("codec", "end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
async def test_pages_add_up_to_the_file_and_never_split_a_character(project, codec, end):
    lines = [*map(str, range(5_000)), "x" + "😀é" * 60_000, "", "y" * 28_499, "last"]
    project.write({"f": end.join(lines).encode(codec)})
    async with project.agent() as agent:
        assert await follow_pages(agent, "f") == lines


async def test_a_huge_file_is_read_in_flat_memory(project):
    with (project.root / "log").open("wb") as log:
        log.writelines(b"an ordinary line of a log file.\n" * 100_000 for _ in range(20))
        log.write(b"x" * 20_000_000 + "é end\nlast\n".encode())
    async with project.agent() as agent:
        tracemalloc.start()
        tail = await agent.ok("fs_read", path="log", offset=-1)
        middle = await agent.ok("fs_read", path="log", offset=1_000_000, limit=1)
        piece = await agent.ok("fs_read", path="log", offset=2_000_001, column=20_000_000)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert tail == "2000002\tlast"
    assert middle.startswith("1000000\tan ordinary line of a log file.\n[More follows.")
    assert piece == "2000001\txé end\n2000002\tlast"
    assert peak < 8_000_000


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"\xff\xfeh\0i\0", "1\thi\n[Read as UTF-16-LE with BOM. Edits keep that.]"),
        (b"\xef\xbb\xbfk=1\n", "1\tk=1\n[Read as UTF-8 with BOM."),
        ("hé\n".encode("utf-32"), "1\thé\n[Read as UTF-32"),
        ("hello\n".encode("utf-16-be"), "1\thello\n[Read as UTF-16-BE (a guess)."),
        (b"caf\xe9\n", "1\tcafé\n[Read as CP1252 (a guess)."),
        (b"# coding: koi8-r\n\xc4\xc1\n", "2\t\u0434\u0430\n[Read as KOI8-R."),
        (b"# coding: nonsense\ncaf\xe9\n", "2\tcafé\n"),
        (JAPANESE.encode("shift_jis"), JAPANESE),
        (RUSSIAN.encode("cp1251"), RUSSIAN),
        ("é è ".encode() + b"\xff", "1\té è \ufffd"),
    ],
)
async def test_encodings(project, data, text):
    project.write({"f": data})
    async with project.agent() as agent:
        assert text in await agent.ok("fs_read", path="f")


async def test_images_come_as_images_whatever_their_name(project):
    project.write({"shot": PNG, "cut.png": PNG[:30], "big.png": PNG + bytes(4_000_000)})
    project.write({"text.png": "GIF89a is a format"})
    async with project.agent() as agent:
        _, image = (await agent.client.call_tool("fs_read", {"path": "shot"})).content
        assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PNG)
        await agent.fails("invalid", "fs_read", path="cut.png")
        await agent.fails("too_large", "fs_read", path="big.png")
        assert await agent.ok("fs_read", path="text.png") == "1\tGIF89a is a format"


async def test_what_is_not_text_is_named_at_once(project):
    project.write({"dir/parser.py": "", "blob": b"\x7fELF\0\0\0\1", "dir/prod.env": ""})
    os.mkfifo(project.root / "pipe")
    async with project.agent(call_budget=2) as agent:
        for path, kind in {"dir": "a folder", "blob": "binary (8 bytes)", "pipe": "a FIFO"}.items():
            assert f"{path} is {kind}" in await agent.fails("invalid", "fs_read", path=path)
        assert "mean dir/parser.py?" in await agent.fails(
            "not_found", "fs_read", path="dir/parse.py"
        )
        assert "prod.env" not in await agent.fails("not_found", "fs_read", path="dir/prod.en")


async def test_the_file_tools_take_little_of_a_models_context(project):
    ours = {f"fs_{name}" for name in ("read", "write", "edit", "patch", "move", "mkdir", "delete")}
    async with project.agent() as agent:
        tools = [tool for tool in (await agent.client.list_tools()).tools if tool.name in ours]
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
    assert len(listed) == len(ours)
    assert len(json.dumps(listed, separators=(",", ":"))) < 4_500
