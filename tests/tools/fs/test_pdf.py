"""fs_read of a PDF."""

import re

import pytest

from harness_tools.fs import pdf as reading
from tests.support.files import quick_agent
from tests.support.pdfs import pdf

pytestmark = pytest.mark.anyio


async def test_it_reads_as_text_by_page(project):
    data = pdf("Café\nmenu", "", "The end")
    project.write({"a.pdf": data, "download": data, "LATE.PDF": b"\r\n\r\n" + data})
    async with quick_agent(project.root) as agent:
        for name in ("a.pdf", "download", "LATE.PDF"):
            assert await agent.ok("fs_read", path=name) == (
                "[Page 1 of 3]\nCafé\nmenu\n[Page 2 of 3 has no text]\n[Page 3 of 3]\nThe end"
            )
        assert await agent.ok("fs_read", path="a.pdf", limit=1) == (
            "[Page 1 of 3]\nCafé\nmenu\n[More pages follow. Repeat the call with offset=2.]"
        )
        assert await agent.ok("fs_read", path="a.pdf", offset=-1) == "[Page 3 of 3]\nThe end"
        assert "a PDF of 3 pages" in await agent.fails("invalid", "fs_read", path="a.pdf", offset=4)


async def test_ligatures_read_as_their_letters(project):
    data = pdf(b"BT /F 9 Tf (con\xaegure the \xafag) Tj ET")
    project.write({"a.pdf": data.replace(b" /WinAnsiEncoding", b"/StandardEncoding")})
    async with quick_agent(project.root) as agent:
        assert await agent.ok("fs_read", path="a.pdf") == "[Page 1 of 1]\nconfigure the flag"


async def test_following_its_notes_gives_every_word_once(project):
    pages = [
        [f"p{page}w{n}" + "x" * 30 for n in range(size)]
        for page, size in enumerate([500, 1_700, 9])
    ]
    project.write({"a.pdf": pdf(*map("\n".join, pages))})
    seen, place = "", {"offset": 1}
    async with quick_agent(project.root) as agent:
        while place:
            text = await agent.ok("fs_read", path="a.pdf", **place)
            place = {name: int(value) for name, value in re.findall(r"(offset|column)=(\d+)", text)}
            seen += re.sub(r"\[.*\]|\n", "", text)
    assert seen == "".join(word for page in pages for word in page)


async def test_one_with_no_text_an_encrypted_and_a_damaged_one_say_so(project):
    project.write(
        {
            "scan.pdf": pdf(b"0 0 100 100 re f"),
            "locked.pdf": pdf("Wages", user_password="sesame"),
            "final.pdf": pdf("Terms", user_password="", owner_password="sesame"),
            "cut.pdf": pdf("Text")[:200],
        }
    )
    async with quick_agent(project.root) as agent:
        assert "has no text. It may be a scan" in await agent.ok("fs_read", path="scan.pdf")
        assert "an encrypted PDF" in await agent.fails("invalid", "fs_read", path="locked.pdf")
        assert await agent.ok("fs_read", path="final.pdf") == "[Page 1 of 1]\nTerms"
        assert "a damaged PDF" in await agent.fails("invalid", "fs_read", path="cut.pdf")


async def test_text_that_only_looks_like_one_stays_text(project):
    project.write({"notes.txt": "%PDF-1.7\nis how it begins", "a.pdf": "<p>Not found</p>"})
    async with quick_agent(project.root) as agent:
        assert await agent.ok("fs_read", path="notes.txt") == "1\t%PDF-1.7\n2\tis how it begins"
        assert await agent.ok("fs_read", path="a.pdf") == "1\t<p>Not found</p>"


async def test_a_file_or_a_page_that_is_too_large_is_refused(project):
    project.write({"a.pdf": pdf("First", b" " * 100_000_000, "Last"), "huge.pdf": pdf("Text")})
    with (project.root / "huge.pdf").open("r+b") as file:
        file.truncate(101 * 1024 * 1024)
    async with quick_agent(project.root) as agent:
        assert "over 100 MB" in await agent.fails("too_large", "fs_read", path="huge.pdf")
        assert (await agent.ok("fs_read", path="a.pdf")).endswith("with offset=2.]")
        refusal = await agent.fails("too_large", "fs_read", path="a.pdf", offset=2)
        assert refusal.endswith("unpacks to more than can be read. Go on with offset=3.")


@pytest.mark.parametrize(
    ("limit", "value", "code"), [("_MAX_S", 1, "timeout"), ("_MAX_MEMORY_MB", 130, "too_large")]
)
async def test_the_parser_is_held_to_its_time_and_memory(project, monkeypatch, limit, value, code):
    monkeypatch.setattr(reading, limit, value)
    project.write({"slow.pdf": pdf(b"BT /F 9 Tf " + b"(a) Tj " * 5_000_000 + b"ET"), "a.txt": "x"})
    async with quick_agent(project.root) as agent:
        await agent.fails(code, "fs_read", path="slow.pdf")
        assert await agent.ok("fs_read", path="a.txt") == "1\tx"


async def test_no_module_of_the_workspace_is_loaded(project, monkeypatch):
    project.write({"a.pdf": pdf("Text"), "pypdf.py": "open(__file__ + '.ran', 'w')"})
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PYTHONPATH", str(project.root))
    async with quick_agent(project.root) as agent:
        assert await agent.ok("fs_read", path="a.pdf") == "[Page 1 of 1]\nText"
    assert not (project.root / "pypdf.py.ran").exists()
