"""Paths, moves and deletes: the policy sees every file that is really touched."""

import os
import random
import unicodedata

import pytest

from harness_tools.workspace.paths import Location, Workspace
from tests.support.approvals import Approver
from tests.support.files import edits, quick_agent, read_all, v4a
from tests.support.project import Project


@pytest.fixture
def outside(project):
    """A neighbour whose name begins with the root's."""
    neighbour = Project(project.root.with_name(f"{project.root.name}-other"))
    neighbour.write({"f": "outside\n"})
    before = neighbour.tree()
    yield neighbour.root
    assert neighbour.tree() == before


def calls_on(path):
    return [
        ("fs_read", {"path": path}),
        ("fs_write", {"path": path, "content": "x", "overwrite": True}),
        ("fs_edit", {"edits": edits(path, "outside", "x")}),
        ("fs_patch", {"patch": v4a(f"*** Add File: {path}", "+x")}),
        ("fs_move", {"source": path, "destination": "taken"}),
        ("fs_move", {"source": "mine", "destination": path}),
        ("fs_mkdir", {"path": path}),
        ("fs_delete", {"path": path, "recursive": True}),
    ]


async def test_no_tool_leaves_the_root(project, outside):
    project.write({"mine": "x", "d/f": "x"})
    (project.root / "out").symlink_to(outside)
    (project.root / "loop").symlink_to("loop")
    async with quick_agent(project.root) as agent:
        for path in (f"{outside}/f", f"../{outside.name}/f", "out/f", "no/../out/f", "~/f"):
            for tool, arguments in calls_on(path):
                await agent.fails("outside_root", tool, **arguments)
        for path in ("loop/../out/f", "a\0b", "x" * 300, "x/" * 3_000):
            for tool, arguments in calls_on(path):
                await agent.fails("invalid", tool, **arguments)
        assert await agent.ok("fs_read", path=f"{project.root}/d/../mine") == "1\tx"


async def test_no_random_path_leaves_the_root(project, outside):
    chance = random.Random(1)
    parts = ["..", ".", "", "d", "f", "out", "up", "dangling", "new", outside.name]
    async with quick_agent(project.root) as agent:
        for _ in range(200):
            project.write({"mine": "x"})
            for name, target in {"out": outside, "up": "..", "dangling": outside / "new"}.items():
                if not os.path.lexists(project.root / name):
                    (project.root / name).symlink_to(target)
            path = "./" + "/".join(chance.choices(parts, k=chance.randint(1, 4)))
            tool, arguments = chance.choice(calls_on(path))
            text = await agent.call(tool, **arguments)
            assert "\toutside" not in text
            assert "unexpectedly" not in text
    assert {path.name for path in outside.parent.iterdir()} == {"home", "project", outside.name}


@pytest.mark.parametrize("swapped", ["d", "d/f"])
async def test_a_link_swapped_in_after_the_decision_leads_nowhere(project, outside, swapped):
    place, aside = project.root / swapped, project.root / "aside"

    def swap():
        place.rename(aside)
        place.symlink_to(outside if swapped == "d" else outside / "f")

    project.write({"d/f": "outside\n", "mine": "x"})
    changes = [call for call in calls_on("d/f") if call[0] in ("fs_write", "fs_edit", "fs_delete")]
    changes += [call for call in calls_on("d/new") if swapped == "d"][1::2][:3]
    approver = Approver(swap)
    async with project.agent("ask", approver=approver) as agent:
        await read_all(agent, "d/f")
        before = project.tree()
        for tool, arguments in changes:
            await agent.call(tool, **arguments)
            assert agent.failed
            place.unlink()
            aside.rename(place)
            assert project.tree() == before
    assert len(approver.requests) == len(changes)


async def test_a_link_is_judged_and_shown_as_its_target_and_survives_an_edit(project):
    project.write({"real": "a\n", ".env": "KEY=1\n"})
    (project.root / "link").symlink_to("real")
    (project.root / "notes").symlink_to(".env")
    approver = Approver()
    async with project.agent("ask", approver=approver) as agent:
        await agent.fails("denied", "fs_read", path="notes")
        await agent.fails("denied", "fs_write", path="notes", content="", overwrite=True)
        await read_all(agent, "link")
        await agent.ok("fs_edit", edits=edits("link", "a", "b"))
        assert approver.requests[0].summary == "write real"
        assert os.readlink(project.root / "link") == "real"
        await agent.ok("fs_delete", path="link")
    assert project.read("real") == "b\n"


async def test_protected_files_are_safe_from_every_tool(project):
    project.commit({"mine": "x", ".env": "outside\n"})
    before = project.tree()
    async with quick_agent(project.root) as agent:
        for path in (".git/hooks/pre-commit", ".GIT/config", "sub/.git", ".env"):
            for tool, arguments in calls_on(path)[1:]:
                await agent.fails("denied", tool, **arguments)
        await agent.fails("denied", "fs_write", path=".vscode/tasks.json", content="{}")
    assert project.tree() == before


@pytest.mark.parametrize(("stored", "asked"), [("NFD", "NFC"), ("NFC", "NFD")])
async def test_a_name_works_in_either_unicode_form(project, stored, asked):
    def form(kind, name):
        return unicodedata.normalize(kind, name)

    project.write({form(stored, "año/한글.txt"): "a\n", ".env": "KEY=1\n"})
    (project.root / form(stored, "é")).symlink_to(".env")
    path = form(asked, "año/한글.txt")
    async with quick_agent(project.root) as agent:
        await read_all(agent, path)
        await agent.ok("fs_edit", edits=edits(path, "a", "b"))
        await agent.fails("exists", "fs_write", path=path, content="")
        await agent.ok("fs_write", path=form(asked, "año/new"), content="")
        await agent.fails("denied", "fs_read", path=form(asked, "é"))
    assert project.read(form(stored, "año/한글.txt")) == "b\n"
    assert project.read(form(stored, "año/new")) == ""


def test_on_a_disk_that_ignores_case_a_name_resolves_as_it_is_stored(project, monkeypatch):
    def exists_in_any_case(path):
        folder, name = os.path.split(path)
        return name.casefold() in map(str.casefold, os.listdir(folder))

    project.write({"Src/Main.py": "", "both": "", "BOTH": ""})
    workspace = Workspace(project.root)
    assert workspace.resolve("src/main.py").path == "src/main.py"
    assert workspace.resolve("BOTH").path == "BOTH"
    monkeypatch.setattr(os.path, "lexists", exists_in_any_case)
    assert workspace.resolve("src/main.py") == Location("Src/Main.py", alias="src/main.py")


async def test_a_name_that_is_not_utf8_works_as_results_spell_it(project):
    project.write({os.fsdecode(b"caf\xe9"): "a\n"})
    async with quick_agent(project.root) as agent:
        await read_all(agent, r"caf\udce9")
        text = await agent.ok("fs_edit", edits=edits(r"caf\udce9", "a", "b"))
    assert text == r"Changed caf\udce9 (+1 -1 at line 1)"


async def test_move_mkdir_and_delete(project):
    project.write({"d/run": b"\0", "d/sub/f": "f", "keep": "k"})
    (project.root / "d/run").chmod(0o750)
    (project.root / "d/link").symlink_to("run")
    before, inode = project.tree(), (project.root / "d/run").stat().st_ino
    async with quick_agent(project.root) as agent:
        await agent.fails("exists", "fs_move", source="d/run", destination="keep")
        await agent.fails("exists", "fs_move", source="keep", destination="d")
        await agent.fails("invalid", "fs_move", source="d", destination="d/sub/d")
        await agent.fails("not_found", "fs_move", source="none", destination="e")
        await agent.fails("exists", "fs_mkdir", path="keep/x")
        await agent.fails("invalid", "fs_delete", path=".", recursive=True)
        assert "recursive" in await agent.fails("invalid", "fs_delete", path="d")
        assert await agent.ok("fs_mkdir", path="d") == "d/ already exists."
        assert project.tree() == before
        moved = await agent.ok("fs_move", source="d", destination="x/y")
        assert moved == "Moved d (4 paths in it) to x/y"
        assert (project.root / "x/y/run").stat().st_ino == inode
        await agent.ok("fs_move", source="x/y", destination="d")
        await agent.ok("fs_delete", path="x")
        assert project.tree() == before
        await agent.ok("fs_delete", path="d", recursive=True)
        assert await agent.ok("fs_mkdir", path="p/q") == "Created p/q/"
    assert set(project.tree()) == {"keep", "p", "p/q"}


async def test_a_move_into_a_folder_is_told_the_whole_destination(project):
    project.write({"a.py": "", "src/b.py": ""})
    before = project.tree()
    async with project.agent() as agent:
        for code, folder in (("exists", "src"), ("invalid", "lib")):
            text = await agent.fails(code, "fs_move", source="a.py", destination=f"{folder}/")
            assert f"give {folder}/a.py as" in text
        assert project.tree() == before
        assert "to lib" in await agent.ok("fs_move", source="src/", destination="lib/")


async def test_a_folder_action_is_one_on_everything_in_it(project):
    project.write({"a/deep/.env": "", "b/x.sql": "", "c/x": "", "hidden/x": ""})
    policy = project.policy(
        'extends = "coding"\n[[deny]]\ncategory = "write"\npaths = ["db/*.sql"]\n'
        '[[deny]]\ncategory = "read"\npaths = ["hidden/x"]'
    )
    before = project.tree()
    async with project.agent(policy) as agent:
        await agent.fails("denied", "fs_delete", path="a", recursive=True)
        for source, destination in {"a": "z", "b": "db", "c": ".husky", "hidden": "shown"}.items():
            await agent.fails("denied", "fs_move", source=source, destination=destination)
        await agent.fails(
            "denied", "fs_patch", patch=v4a("*** Update File: hidden/x", "*** Move to: y")
        )
        copy = "diff --git a/hidden/x b/y\ncopy from hidden/x\ncopy to y\n"
        await agent.fails("denied", "fs_patch", patch=copy)
    assert project.tree() == before


@pytest.mark.parametrize("size", [1, 17_000_000])
async def test_a_file_that_appears_during_approval_stops_a_folders_deletion(project, size):
    project.write({"d/old": bytes(size)})
    async with project.agent(
        "ask", approver=Approver(lambda: project.write({"d/new": ""}))
    ) as agent:
        await agent.fails("stale", "fs_delete", path="d", recursive=True)
    assert set(project.tree()) == {"d", "d/old", "d/new"}


async def test_what_is_too_large_to_undo_asks(project):
    project.write({"d/big": bytes(17_000_000)} | {f"many/{n}": "" for n in range(1_001)})
    async with quick_agent(project.root) as agent:
        await agent.fails("denied", "fs_delete", path="d/big")
        await agent.fails("denied", "fs_delete", path="many", recursive=True)
    approver = Approver()
    async with project.agent(approver=approver) as agent:
        await agent.ok("fs_move", source="d", destination="many/new/d")
        assert (project.root / "many/new/d/big").stat().st_size == 17_000_000
        text = await agent.ok("fs_delete", path="many", recursive=True)
    assert "too large to undo: 1,002 files" in text
    assert "many/new/d/big" in approver.requests[1].preview
    assert project.tree() == {}
