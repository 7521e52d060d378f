"""fs_edit and fs_write: bytes outside a change stay, and nothing unread is changed."""

import json
import os

import anyio
import pytest

from harness_tools.errors import ToolError
from harness_tools.text.changes import Entry
from harness_tools.workspace.stamps import END, START, Stamps
from tests.support.files import content, edits, read_all, v4a

EDITS = [
    (b"n=1\n# caf\xe9\n", "n=1", "n=2", b"n=2\n# caf\xe9\n"),
    (b"caf\xe9 \x81\n", "café", "thé €", b"th\xe9 \x80 \x81\n"),
    (b"\xff\xfeh\0i\0", "hi", "hé\n", b"\xff\xfeh\0\xe9\0\n\0"),
    (b"\xfe\xff\0h\0\r\0\n\xd8\0", "h\n", "j\nk\n", b"\xfe\xff\0j\0\r\0\n\0k\0\r\0\n\xd8\0"),
    (b"\xef\xbb\xbfk=1\n", "k=1", "\ufeffk=2", b"\xef\xbb\xbfk=2\n"),
    (b"# coding: latin-1\nx\n", "x", "é", b"# coding: latin-1\n\xe9\n"),
    (b"\xc3\xa9\xc3\xa9 \xff x\n", "x", "é", b"\xc3\xa9\xc3\xa9 \xff \xc3\xa9\n"),
    (b"p\r\nq\r\n", "p\nq", "p\nr\nq", b"p\r\nr\r\nq\r\n"),
    (b"p\r\nq", "q", "q\nr", b"p\r\nq\r\nr"),
    (b"p\r\nq\r\n", "\nq", " q", b"p q\r\n"),
    (b"p\r\nq\nr\r\n", "p\nq\nr\n", "P\nq\nr\ns\n", b"P\r\nq\nr\r\ns\r\n"),
    (b"p\r\nq\nr\r\n", "q", "q\nQ", b"p\r\nq\nQ\nr\r\n"),
    (b"p\r\nq\n", "p\r\n", "p\n", b"p\nq\n"),
    (b"p\nq", "p", "P", b"P\nq"),
    (b"it's\n", "'", "\u2019", "it\u2019s\n".encode()),
    (b"a:\n\tcc a.c\n", "\tcc a.c", "\tcc b.c", b"a:\n\tcc b.c\n"),
    (b"x\r\n", "x", r"$$ $& \1 \g<0>", rb"$$ $& \1 \g<0>" + b"\r\n"),
]


async def test_only_the_edited_bytes_change(project):
    async with project.agent() as agent:
        for before, old, new, after in EDITS:
            project.write({"f": before})
            await read_all(agent, "f")
            await agent.ok("fs_edit", edits=edits("f", old, new))
            assert content(project, "f") == after


async def test_text_that_the_encoding_cannot_hold_is_refused(project):
    project.write({"f": b"caf\xe9\n"})
    async with project.agent() as agent:
        await read_all(agent, "f")
        assert "U+65E5" in await agent.fails("invalid", "fs_edit", edits=edits("f", "caf", "日"))
        await agent.fails("invalid", "fs_write", path="f", content="日", overwrite=True)
    assert content(project, "f") == b"caf\xe9\n"


async def test_a_miss_shows_the_nearest_text(project):
    project.write({"f": "all:\n\tcc a.c \nsay('it\u2019s')\n" + "var q=1;" * 9_000 + "find(me);\n"})
    async with project.agent() as agent:
        await read_all(agent, "f")

        async def miss(old):
            return await agent.fails("no_match", "fs_edit", edits=edits("f", old, "x"))

        assert (await miss("all:\n    cc a.c")).endswith(
            "1\tall:\n2\t→cc a.c·\nLine 2 has a tab where you have a space."
        )
        assert "U+2019 RIGHT SINGLE QUOTATION MARK where you have `'`" in await miss("say('it's')")
        assert "line numbers" in await miss("1\tall:")
        assert "Nothing in the file" in await miss("zebra")
        assert "4\t…q=1;var q=1;var q=1;find(me);\n" in await miss("find(you)")


async def test_what_cannot_be_read_or_typed_has_a_way_round(project):
    project.write({"blob": b"\0\1\2", "stray": "é é\ncaf".encode() + b"\xe9 = 1\n"})
    async with project.agent() as agent:
        overwrite = {"path": "blob", "content": "x", "overwrite": True}
        assert "fs_delete" in await agent.fails("invalid", "fs_write", **overwrite)
        await read_all(agent, "stray")
        missed = await agent.fails("no_match", "fs_edit", edits=edits("stray", "caf\ufffd = 1", ""))
        assert missed.endswith("use fs_edit on the text beside it.")


async def test_several_matches_need_all(project):
    project.write({"f": "x\r\naaa\r\nx\r\n"})
    async with project.agent() as agent:
        await read_all(agent, "f")
        assert "lines 1, 3" in await agent.fails("ambiguous", "fs_edit", edits=edits("f", "x", "y"))
        await agent.fails("ambiguous", "fs_edit", edits=edits("f", "aa", "b"))
        await agent.fails("invalid", "fs_edit", edits=edits("f", "", "b"))
        done = await agent.ok("fs_edit", edits=edits("f", "x", "y\nz", all=True))
        assert "Nothing changed" in await agent.ok("fs_edit", edits=edits("f", "aaa", "aaa"))
    assert done == "Changed f (+4 -2 at line 1-2, 4-5)"
    assert project.read("f") == "y\r\nz\r\naaa\r\ny\r\nz\r\n"


async def test_edits_build_on_each_other_and_land_together(project):
    project.write({"a": "1\n", "b": "1\n"})
    chain = edits("a", "1", "2") + edits("./a", "2", "3")
    async with project.agent() as agent:
        await read_all(agent, "a", "b")
        text = await agent.fails("no_match", "fs_edit", edits=chain + edits("b", "9", "2"))
        assert "Edit 3 of 3" in text
        assert project.read("a") == "1\n"
        await agent.ok("fs_edit", edits=chain + edits("b", "1", "2"))
    assert (project.read("a"), project.read("b")) == ("3\n", "2\n")


async def test_staleness_goes_by_content(project):
    project.write({"f": "one\nkeep\n"})
    file = project.root / "f"
    async with project.agent() as agent:
        await agent.fails("not_read", "fs_edit", edits=edits("f", "one", "two"))
        await read_all(agent, "f")
        os.utime(file, (1, 1))
        await agent.ok("fs_edit", edits=edits("f", "one", "two"))
        await agent.ok("fs_edit", edits=edits("f", "two", "six"))
        written = file.stat()
        file.write_text("six\nuser\n")
        os.utime(file, ns=(written.st_atime_ns, written.st_mtime_ns))
        assert "-keep\n+user" in await agent.fails("stale", "fs_edit", edits=edits("f", "six", "x"))
        await agent.fails("stale", "fs_write", path="f", content="x", overwrite=True)
    assert project.read("f") == "six\nuser\n"


async def test_an_overwrite_needs_every_page(project):
    project.write({"f": "a\nb\n" + "c" * 40_000 + "\n"})
    overwrite = {"path": "f", "content": "new\n", "overwrite": True}
    async with project.agent() as agent:
        await agent.fails("exists", "fs_write", path="f", content="new\n")
        await agent.fails("not_read", "fs_write", **overwrite)
        await agent.ok("fs_read", path="f", limit=1)
        await agent.ok("fs_read", path="f", offset=3)
        assert "offset=2." in await agent.fails("not_read", "fs_write", **overwrite)
        replace = v4a("*** Delete File: f", "*** Add File: f", "+new")
        await agent.fails("not_read", "fs_patch", patch=replace)
        await agent.ok("fs_read", path="f", offset=2)
        assert "offset=3, column=28401." in await agent.fails("not_read", "fs_write", **overwrite)
        await agent.ok("fs_read", path="f", offset=3, column=28_401)
        await agent.ok("fs_write", **overwrite)
        await agent.ok("fs_write", **overwrite | {"content": "newer\n"})
    assert project.read("f") == "newer\n"


async def test_editing_a_part_does_not_count_as_reading_the_rest(project):
    project.write({"f": "a\nb\n"})
    async with project.agent() as agent:
        await agent.ok("fs_read", path="f", limit=1)
        await agent.ok("fs_edit", edits=edits("f", "a", "c"))
        await agent.ok("fs_move", source="f", destination="g")
        await agent.ok("fs_edit", edits=edits("g", "c", "d"))
        await agent.fails("not_read", "fs_write", path="g", content="", overwrite=True)


def test_stamps_survive_as_json():
    entry, stamps = Entry("file", b"a\nb\n", 0o644), Stamps()
    stamps.note_read("f", entry, (START, (2, 1)))
    later = Stamps(json.loads(json.dumps(stamps.save())))
    with pytest.raises(ToolError, match="offset=2"):
        later.require("f", entry, whole=True, may_show=bool)
    later.note_read("f", entry, ((2, 1), END))
    later.require("f", entry, whole=True, may_show=bool)
    with pytest.raises(ToolError, match="stale"):
        later.require("f", Entry("file", b"c\n", 0o644), whole=False, may_show=bool)


async def test_an_overwrite_keeps_what_reading_hid(project):
    project.write({"f": b"\xef\xbb\xbfa\r\n\xff\nb\r\n"})
    async with project.agent() as agent:
        assert (await agent.ok("fs_read", path="f")).startswith("1\ta\n2\t\ufffd\n3\tb\n")
        await agent.ok("fs_write", path="f", content="A\n\ufffd\nb\nc\n", overwrite=True)
    assert content(project, "f") == b"\xef\xbb\xbfA\r\n\xff\nb\r\nc\r\n"


@pytest.mark.parametrize("scope", ['category = "read"', 'category = "read"\ntools = ["fs_read"]'])
async def test_a_file_that_may_be_written_but_not_read_is_never_quoted(project, scope):
    policy = project.policy(f'extends = "coding"\n[[deny]]\n{scope}\npaths = ["hidden/"]')
    project.write({"hidden/old": "the word is swordfish\n"})
    async with project.agent(policy) as agent:
        right, wrong = [
            await agent.fails("not_read", "fs_edit", edits=edits("hidden/old", guess, "x"))
            for guess in ("swordfish", "tuna")
        ]
        assert right == wrong
        for patch in (
            v4a("*** Update File: hidden/old", "-the word is", "+x"),
            "--- a/hidden/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-the word is\n",
        ):
            assert await agent.fails("not_read", "fs_patch", patch=patch) == right
        await agent.ok("fs_write", path="hidden/new", content="the word is\n")
        project.write({"hidden/new": "the word is swordfish\n"})
        stale = await agent.fails("stale", "fs_edit", edits=edits("hidden/new", "word", "x"))
        assert "swordfish" not in stale


async def test_new_credentials_are_refused_where_the_policy_says_so(project):
    token, other = "ghp_" + "a1" * 18, "ghp_" + "b2" * 18
    project.write({"old": f"{token}\nx\n".encode("utf-16")})
    policy = project.policy('extends = "coding"\n[writes]\nrefuse_credentials = true')
    async with project.agent(policy) as agent:
        await read_all(agent, "old")
        text = await agent.fails("denied", "fs_write", path="new", content=token)
        assert "GitHub token" in text
        assert token not in text
        await agent.fails("denied", "fs_patch", patch=v4a("*** Add File: new", f"+{token}"))
        halves = edits("old", "x", f"{other[:20]}@") + edits("old", "@", other[20:])
        await agent.fails("denied", "fs_edit", edits=halves)
        await agent.ok("fs_edit", edits=edits("old", "x", "y"))
        await agent.ok("fs_move", source="old", destination="moved")
    async with project.agent() as agent:
        await agent.ok("fs_write", path="new", content=token)


async def test_limits(project):
    project.write({"big": b"x\n" * (8 * 1024 * 1024 + 1), "small": "x" * 20_000})
    before = project.tree()
    async with project.agent() as agent:
        await read_all(agent, "big", "small")
        await agent.fails("too_large", "fs_edit", edits=edits("big", "x", "y"))
        await agent.fails("too_large", "fs_edit", edits=edits("small", "x", "y" * 10**6, all=True))
        await agent.fails("too_large", "fs_write", path="new", content="é" * (8 * 1024 * 1024 + 1))
        many = [edits(f"f{n}", "a", "b")[0] for n in range(1_001)]
        await agent.fails("too_large", "fs_edit", edits=many)
        adds = [f"*** Add File: f{n}" for n in range(1_001)]
        await agent.fails("too_large", "fs_patch", patch=v4a(*adds))
    assert project.tree() == before


async def test_parallel_edits_and_creations_all_land(project):
    project.write({"f": "".join(f"old {n};\n" for n in range(20))})
    async with project.agent() as agent:
        await read_all(agent, "f")

        async def work(n):
            await agent.ok("fs_write", path=f"new/folder/{n}", content="")
            await agent.ok("fs_edit", edits=edits("f", f"old {n};", f"new {n};"))

        async with anyio.create_task_group() as group:
            for n in range(20):
                group.start_soon(work, n)
    assert project.read("f") == "".join(f"new {n};\n" for n in range(20))
    assert len(os.listdir(project.root / "new/folder")) == 20


async def test_edits_from_two_processes_land_or_are_stale(project):
    project.write({"f": "".join(f"old {n};\n" for n in range(40))})

    async def work(agent, numbers):
        for n in numbers:
            edit = edits("f", f"old {n};", f"new {n};")
            while (text := await agent.call("fs_edit", edits=edit)).startswith("error"):
                assert text.startswith("error[stale]")
                await read_all(agent, "f")

    async with (
        project.stdio_agent("--policy", "coding") as one,
        project.stdio_agent("--policy", "coding") as two,
        anyio.create_task_group() as group,
    ):
        await read_all(one, "f")
        await read_all(two, "f")
        group.start_soon(work, one, range(20))
        group.start_soon(work, two, range(20, 40))
    assert project.read("f") == "".join(f"new {n};\n" for n in range(40))
