"""git_status, git_diff, git_log and git_show in ordinary checkouts."""

import os
import re

import pytest

from tests.support.repositories import add_submodule, clone, conflict, sibling, subfolder


def short(project):
    return project.git("rev-parse", "HEAD")[:12]


async def test_status_names_every_kind_of_change(project):
    project.commit({name: f"{name}\n" for name in ("both", "gone", "old", "año")})
    project.git("mv", "old", "new name")
    project.write({"both": "1\n", "intended": "i\n", "dir/a\nb": "", "año": "2\n"})
    project.git("add", "both")
    project.git("add", "-N", "intended")  # makes the index one of version 3
    project.write({"both": "2\n"})
    (project.root / "gone").unlink()
    async with project.agent("read-only") as agent:
        assert (await agent.ok("git_status")).split("\n") == [
            f"On branch main at {short(project)}.",
            *("Staged:", "  modified: both", "  renamed: old -> new name"),
            *("Unstaged:", "  modified: año", "  modified: both", "  deleted: gone"),
            *("  added: intended", "Untracked:", '  "dir/a\\nb"'),
        ]


async def test_before_and_after_the_first_commit(project):
    project.git("init", "-b", "trunk")
    project.write({"a": "one\n"})
    project.git("add", "a")
    async with project.agent() as agent:
        assert await agent.ok("git_status") == (
            "On branch trunk, with no commits yet.\nStaged:\n  added: a"
        )
        assert await agent.ok("git_log") == "There are no commits yet."
        assert (await agent.ok("git_diff", staged=True)).endswith("@@ -0,0 +1 @@\n+one")
        assert (await agent.ok("git_diff", ref="HEAD")).endswith("+one")
        assert "no commits yet" in await agent.fails("not_found", "git_show", ref="HEAD")
        project.commit({}, "First\n\nWhy.")
        shown = await agent.ok("git_show", ref="HEAD")
        assert "\n    First\n    \n    Why.\n\ndiff --git a/a b/a\nnew file" in shown


async def test_no_repository_is_said_plainly(project):
    async with project.agent() as agent:
        for tool in ("git_status", "git_diff", "git_log", "git_fetch"):
            assert "not in a git repository" in await agent.fails("failed", tool)


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
async def test_a_conflict(project, operation):
    conflict(project, operation)
    async with project.agent() as agent:
        status = await agent.ok("git_status")
        assert status.endswith(f"A {operation} is under way.\nConflicts:\n  both modified: a")
        assert status.startswith("Detached at" if operation == "rebase" else "On branch main")
        assert "\n+<<<<<<< " in await agent.ok("git_diff")
        assert await agent.ok("git_diff", staged=True) == "* Unmerged path a"


async def test_a_shallow_clone_and_a_linked_worktree(project):
    origin = sibling(project, "origin")
    origin.commit({"a": "1\n"})
    origin.commit({"a": "2\n"}, "Second")
    clone(origin, project, "--depth=1")
    linked = sibling(project, "linked")
    project.git("worktree", "add", "--detach", str(linked.root))
    async with linked.agent() as agent:
        assert await agent.ok("git_status") == f"Detached at {short(origin)}.\nNo changes."
        assert re.fullmatch(r"\w+ [\d-]{10} test \(.*\): Second", await agent.ok("git_log"))
        assert (await agent.ok("git_show", ref="HEAD")).endswith("@@ -0,0 +1 @@\n+2")


async def test_submodules(project):
    inner = sibling(project, "inner")
    inner.commit({"a": "1\n"})
    project.commit({})
    add_submodule(project, inner, "lib")
    project.write({"lib/a": "2\n"})
    async with project.agent() as agent:
        assert (await agent.ok("git_status")).endswith("with uncommitted changes:\n  lib")
        for paths in ([], ["lib"]):
            assert await agent.ok("git_diff", paths=paths) == (
                "No changes.\n[Not in this diff, 1 changed submodule: lib]"
            )
        assert await agent.ok("git_diff", paths=[".gitmodules"]) == "No changes."
        apart = "\n[lib is a repository of its own, which is not entered.]"
        assert await agent.ok("git_diff", paths=["lib/a"]) == f"No changes.{apart}"
        assert await agent.ok("git_log", path="lib/a") == f"No commits match.{apart}"
        project.git("-C", "lib", "commit", "-am", "Move on")
        assert (await agent.ok("git_status")).endswith(".\nUnstaged:\n  modified: lib")
        assert "+Subproject commit" in await agent.ok("git_diff")


async def test_a_root_that_is_a_subfolder(project):
    workspace = subfolder(project, "app")
    project.commit({"app/a": "1\n", "app-b/x": "outside\n", "y": "outside\n"}, "Both")
    project.commit({"y": "outside 2\n"}, "Elsewhere")
    project.write({"app/a": "2\n", "app/new": "", "app-b/x": "outside 3\n", "z": ""})
    async with workspace.agent() as agent:
        assert (await agent.ok("git_status")).split("\n")[1:] == [
            "The workspace is app/; the rest is not shown.",
            *("Unstaged:", "  modified: a", "Untracked:", "  new"),
        ]
        assert (await agent.ok("git_log")).endswith(" test: Both")
        assert await agent.ok("git_show", ref="HEAD", path="a") == "1\t1"
        for tool, arguments in [("git_diff", {"ref": "HEAD~"}), ("git_show", {"ref": "HEAD~"})]:
            text = await agent.ok(tool, **arguments)
            assert re.findall("diff --git.*", text) == ["diff --git a/a b/a"]
            assert "outside" not in text
        await agent.fails("outside_root", "git_diff", paths=["../y"])
        await agent.fails("outside_root", "git_log", path="../app-b")
        await agent.fails("outside_root", "git_show", ref="HEAD", path="../y")
        await agent.fails("not_found", "git_show", ref="HEAD", path=":/y")


async def test_diffs_are_those_of_git_whatever_its_settings(project):
    odd = ['q"uote', "tab\there", "sp ace", "año", "a b/c", "del\x7f"]
    project.commit(dict.fromkeys(odd, "1\n") | {"old": "x\n" * 9, "bin": b"\0", "kind": "f\n"})
    project.git("mv", "old", "new")
    project.write(dict.fromkeys(odd, "diff --git a/x b/x\r\n") | {"bin": b"\0\1"})
    (project.root / "kind").unlink()
    (project.root / "kind").symlink_to("new")
    expected = project.git("-c", "core.quotePath=false", "diff", "HEAD")
    for key, value in {"diff.noprefix": "true", "color.ui": "always"}.items():
        project.git("config", key, value)
    async with project.agent() as agent:
        assert await agent.ok("git_diff", ref="HEAD") + "\n" == expected
        assert await agent.ok("git_diff", stat=True, paths=["bin", "año"]) == (
            "2 files: +1 -1\naño | +1 -1\nbin | binary"
        )
        assert (await agent.ok("git_diff", stat=True, staged=True)).endswith("old -> new | +0 -0")


async def test_a_binary_file_that_was_merely_touched_is_no_change(project):
    names = ["changed", "touched", "id_rsa"]
    project.commit(dict.fromkeys(names, b"\0"))
    project.write({"changed": b"\0\1"})
    for name in names:
        os.utime(project.root / name, (5, 5))
    async with project.agent() as agent:
        for ref in ({}, {"ref": "HEAD"}):
            assert await agent.ok("git_diff", stat=True, **ref) == "1 file: +0 -0\nchanged | binary"
        assert (await agent.ok("git_diff")).endswith("a/changed and b/changed differ")


async def test_a_glob_or_a_wrong_path_does_not_pass_for_no_changes(project):
    project.commit({"a.py": "1\n"})
    project.write({"a.py": "2\n"})
    note = "\n[*.py does not exist. Name files or folders, not globs.]"
    async with project.agent() as agent:
        assert await agent.ok("git_diff", paths=["*.py"]) == f"No changes.{note}"
        assert await agent.ok("git_log", path="*.py") == f"No commits match.{note}"
        assert "A..B" in await agent.fails("not_found", "git_diff", ref="HEAD HEAD")


async def test_a_moved_file_does_not_seem_to_be_gone(project):
    project.commit({"old": "x\n"})
    (project.root / "old").rename(project.root / "new")
    async with project.agent() as agent:
        assert (await agent.ok("git_diff")).endswith("[Not in this diff, 1 untracked file: new]")


async def test_ranges_paths_and_pages_of_history(project):
    project.commit({"a": "1\n"}, "One")
    project.git("switch", "-c", "side")
    project.commit({"b": "1\n"}, "Two")
    project.git("switch", "main")
    project.commit({"a": "2\n"}, "Three")

    async with project.agent() as agent:

        async def subjects(**arguments):
            return re.findall(r"(?m)(?<=: )\w+$|offset=\d+", await agent.ok("git_log", **arguments))

        assert await subjects(limit=1) == ["Three", "offset=1"]
        assert await subjects(offset=1) == ["One"]
        assert await subjects(ref="..side") == ["Two"]
        assert await subjects(ref="side", path="a") == ["One"]
        assert (
            await agent.ok("git_diff", ref="main...side", stat=True) == "1 file: +1 -0\nb | +1 -0"
        )
        assert (await agent.ok("git_diff", ref="main..side", stat=True)).startswith("2 files")
        await agent.fails("invalid", "git_diff", ref="main..side", staged=True)
        await agent.fails("not_found", "git_log", ref="nowhere")


async def test_show_gives_a_file_as_it_was(project):
    files = {"dir/latin": b"caf\xe9\r\nb", "wide": "w\n".encode("utf-16"), "bin": b"\0\1\2"}
    project.commit(files)
    project.git("tag", "-am", "Tag", "v1")
    project.git("rm", "wide")
    project.commit({"dir/latin": "new\n"})
    async with project.agent() as agent:
        assert await agent.ok("git_show", ref="v1", path="dir/latin") == "1\tcafé\n2\tb"
        assert await agent.ok("git_show", ref="v1", path="wide") == "1\tw"
        assert "binary file of 3 bytes" in await agent.ok("git_show", ref="v1", path="bin")
        assert "deleted file" in await agent.ok("git_show", ref="HEAD", path="wide")
        assert (await agent.ok("git_show", ref="HEAD", path="dir")).endswith("+new")
        await agent.fails("not_found", "git_show", ref="v1", path="never")


async def test_long_results_come_in_pages(project):
    project.commit({"a": ""})
    project.write({"a": "".join(f"{n}\n" for n in range(3_000)) + "x" * 2_000_000 + "\n"})
    project.write({f"modules/{n}": "" for n in range(300)} | {"z": ""})
    async with project.agent() as agent:
        first = await agent.ok("git_diff")
        rest = await agent.ok("git_diff", offset=int(re.search(r"offset=(\d+)", first)[1]))
        assert re.findall(r"(?m)^\+(\d+)$", f"{first}\n{rest}") == list(map(str, range(3_000)))
        assert "x [line cut]" in rest
        assert (await agent.ok("git_status")).endswith("  modules/ (300 files)\n  z")
        project.write({f"{n:0200}": "" for n in range(200)})
        project.git("add", ".")
        assert re.search(r"\n  \[\d+ more\.", await agent.ok("git_status"))
