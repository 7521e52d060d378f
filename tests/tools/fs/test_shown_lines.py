"""Lines that a search or a `stale` diff has shown can be edited, and no others."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.files import content, edits, quick_agent, read_all, v4a

TEXT = "one\ntwo\nthree\nfour\nfive\n"
LONG = "".join(f"line {n};\n" for n in range(1, 41))


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\n")]
)
async def test_an_edit_within_the_lines_of_a_search(project, encoding, end):
    project.write({"f": TEXT.replace("\n", end).encode(encoding)})
    async with project.agent() as agent:
        await agent.ok("fs_search", pattern="one", after=1)
        await agent.ok("fs_search", pattern="five")
        await agent.ok("fs_edit", edits=edits("f", "one\ntwo", "1\n1.5\n2"))
        await agent.ok("fs_edit", edits=edits("f", "1.5\n", "") + edits("f", "five", "5"))
        await agent.ok("fs_move", source="f", destination="g")
        await agent.ok("fs_patch", patch=v4a("*** Update File: g", " 1", "-2", "+é"))
        assert "beyond" in await agent.fails("not_read", "fs_edit", edits=edits("g", "four", "4"))
    assert content(project, "g") == "1\né\nthree\nfour\n5\n".replace("\n", end).encode(encoding)


async def test_nothing_reaches_beyond_them(project):
    project.write({"f": TEXT})
    async with project.agent() as agent:
        await agent.ok("fs_search", pattern="two")
        for tool, arguments in [
            ("fs_edit", {"edits": edits("f", "two\nthree", "2\nthree")}),
            ("fs_edit", {"edits": edits("f", "two\n", "two ")}),
            ("fs_edit", {"edits": edits("f", "wo\n", "")}),
            ("fs_edit", {"edits": edits("f", "\ntwo", "")}),
            ("fs_edit", {"edits": edits("f", "o", "0", all=True)}),
            ("fs_edit", {"edits": edits("f", "two\n", "") + edits("f", "three", "3")}),
            ("fs_patch", {"patch": v4a("*** Update File: f", " two", "-three")}),
            ("fs_patch", {"patch": v4a("*** Update File: f", "*** Move to: g", "-three", "+3")}),
            ("fs_patch", {"patch": "--- a/f\n+++ b/f\n@@ -4,0 +5 @@\n+more\n"}),
        ]:
            await agent.fails("not_read", tool, **arguments)
    assert project.read("f") == TEXT


async def test_they_never_suffice_to_overwrite_or_delete(project):
    project.write({"f": "only\n"})
    async with project.agent() as agent:
        await agent.ok("fs_search", pattern="only")
        await agent.ok("fs_edit", edits=edits("f", "only", "all"))
        await agent.fails("not_read", "fs_write", path="f", content="", overwrite=True)
        for patch in (
            v4a("*** Delete File: f", "*** Add File: f", "+new"),
            "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-all\n",
        ):
            await agent.fails("not_read", "fs_patch", patch=patch)
    assert project.read("f") == "all\n"


async def test_only_whole_lines_on_the_page_and_of_that_version_count(project):
    files = {"cut": "hit" + "x" * 600, "latin": b"hit \xe9", "paged": "hit 1\nhit 2\nhit 3\n"}
    project.write(files | {"named": "hit", "changed": "hit\nrest\n"})
    async with project.agent() as agent:
        await agent.ok("fs_search", pattern="hit", glob="{cut,latin,changed}")
        await agent.ok("fs_search", pattern="hit", path="paged", offset=1, limit=1)
        await agent.ok("fs_search", pattern="hit", mode="count")
        for path, old in [
            ("cut", "hit"),
            ("latin", "hit"),
            ("named", "hit"),
            ("paged", "1"),
            ("paged", "3"),
        ]:
            await agent.fails("not_read", "fs_edit", edits=edits(path, old, "y"))
        await agent.ok("fs_edit", edits=edits("paged", "2", "y"))
        project.write({"changed": "hit\nmore\n"})
        await agent.fails("stale", "fs_edit", edits=edits("changed", "hit", "y"))


async def test_a_stale_diff_shows_lines_too(project):
    project.write({"f": LONG})
    async with project.agent() as agent:
        await read_all(agent, "f")
        project.write({"f": LONG.replace("line 20;", "theirs;")})
        assert "+theirs;" in await agent.fails(
            "stale", "fs_edit", edits=edits("f", "line 20;", "x")
        )
        await agent.ok(
            "fs_edit", edits=edits("f", "theirs;", "ours;") + edits("f", "line 23;", "x")
        )
        await agent.fails("stale", "fs_edit", edits=edits("f", "line 24;", "x"))
        await agent.fails("stale", "fs_write", path="f", content="", overwrite=True)
    assert project.read("f") == LONG.replace("line 20;", "ours;").replace("line 23;", "x")


async def test_what_was_cut_from_a_stale_diff_does_not_count(project):
    project.write({"f": ""})
    async with project.agent() as agent:
        await read_all(agent, "f")
        project.write({"f": f"first\nsecond{'x' * 5_000}\nthird\n"})
        assert "second" in await agent.fails("stale", "fs_edit", edits=edits("f", "first", "1"))
        for old in ("second", "third"):
            await agent.fails("stale", "fs_edit", edits=edits("f", old, "y"))
        await agent.ok("fs_edit", edits=edits("f", "first", "1"))


async def test_an_error_names_every_file_that_has_to_be_read(project):
    names = ["unread", "read", "searched", "stale", "missed", "last"]
    project.write(dict.fromkeys(names, TEXT) | {"missed": "other\n"})
    edit = [change for name in names for change in edits(name, "two", "2")]
    patch = v4a(*(line for name in names for line in (f"*** Update File: {name}", "-two", "+2")))
    async with project.agent() as agent:
        await read_all(agent, "read", "stale", "missed")
        await agent.ok("fs_search", pattern="one", path="searched")
        project.write({"stale": f"{TEXT}six\n"})
        before = project.tree()
        for tool, arguments in [("fs_edit", {"edits": edit}), ("fs_patch", {"patch": patch})]:
            first, *diff = (await agent.fails("not_read", tool, **arguments)).split("\n")
            assert first.endswith("First call fs_read on unread, searched, stale, last.")
            assert "+six" in diff
        assert project.tree() == before
        await agent.ok("fs_edit", edits=edits("stale", "six", "6"))


@settings(max_examples=25)
@given(
    st.sets(st.integers(0, 7), min_size=1),
    st.lists(st.tuples(st.integers(0, 20), st.integers(1, 2), st.integers(0, 3)), max_size=6),
)
async def test_the_seen_lines_follow_the_edits(project, searched, steps):
    lines = [f"<{n}>\n" for n in range(8)]
    seen = {lines[n] for n in searched}
    project.write({"f": "".join(lines)})
    async with quick_agent(project.root) as agent:
        await agent.ok("fs_search", pattern="|".join(line.strip() for line in seen))
        for step, (at, taken, added) in enumerate(steps):
            place = slice(at % len(lines), at % len(lines) + taken)
            old, new = lines[place], [f"<{step}.{n}>\n" for n in range(added or len(lines) < 3)]
            text = await agent.call("fs_edit", edits=edits("f", "".join(old), "".join(new)))
            assert text.startswith("Changed" if seen.issuperset(old) else "error[not_read]")
            if not agent.failed:
                lines[place], seen = new, seen.union(new)
    assert project.read("f") == "".join(lines)
