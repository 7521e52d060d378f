"""harness apply and discard, which never lose the user's own work."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness_bridge import Bridge, BridgeError, Records
from harness_bridge.base import locations
from harness_bridge.testing import Call
from tests.support import calc
from tests.support.calc import BUGGY, FIX, FIXED, READ
from tests.support.project import Project
from tests.support.worktrees import has_no_worktree, run_in_worktree

NEW = Call("fs_write", {"path": "docs/new.md", "content": "new\n"})


@pytest.fixture
def fixed(buggy, claude):
    """The id and the worktree of a run that has fixed the bug and added a file."""
    claude.extend([READ, FIX, NEW])
    return run_in_worktree(buggy)[:2]


def test_apply_keeps_uncommitted_work_and_is_undone(buggy, fixed, home):
    run, worktree = fixed
    buggy.write({"calc.py": f"# staged\n{BUGGY}", "draft": "mine"})
    buggy.git("add", "calc.py")
    buggy.write({"calc.py": f"# staged\n# mine\n{BUGGY}"})
    before, staged = buggy.tree(), buggy.git("diff", "--cached")
    assert buggy.harness("apply", run, "--dry-run").stdout == (
        "Would write calc.py\nWould write docs/new.md\n"
    )
    assert buggy.tree() == before

    assert buggy.json("apply", run[:5]) == ["calc.py", "docs/new.md"]
    assert buggy.read("calc.py") == f"# staged\n# mine\n{FIXED}"
    assert buggy.git("diff", "--cached") == staged
    after = buggy.tree()
    assert "lacks nothing" in buggy.harness("apply", run).stdout

    assert buggy.harness("undo", run).stdout == "Restored calc.py\nRemoved docs/new.md\n"
    assert (buggy.tree(), worktree.read("calc.py")) == (before, FIXED)
    buggy.harness("redo", run)
    assert buggy.tree() == after

    buggy.harness("discard", run)
    assert has_no_worktree(buggy, home)
    assert "is gone" in buggy.harness("apply", run, exits=1).stderr
    assert "was gone" in buggy.harness("discard", run).stdout
    buggy.harness("undo")
    assert buggy.tree() == before


def test_a_conflict_touches_nothing_and_names_each_file(buggy, fixed):
    run, _ = fixed
    buggy.write({"calc.py": BUGGY.replace("a - b", "b + a"), "docs/new.md": "mine\n"})
    before = buggy.tree()
    said = buggy.harness("apply", run, exits=1).stderr
    assert "  calc.py: the same lines have been changed since, near line 2\n" in said
    assert "  docs/new.md: something else has been put there since\n" in said
    assert buggy.tree() == before
    assert len(buggy.json("runs")) == 1

    buggy.write({"calc.py": FIXED})
    (buggy.root / "docs/new.md").unlink()
    assert buggy.json("apply", run) == ["docs/new.md"]


def test_a_link_in_the_checkout_is_not_written_through(buggy, fixed, home):
    (buggy.root / "docs").symlink_to(home)
    assert "docs: " in buggy.harness("apply", fixed[0], exits=1).stderr
    assert not (home / "new.md").exists()


def test_a_second_apply_brings_only_what_is_new(buggy, claude, fixed):
    run, _ = fixed
    buggy.harness("apply", run)
    buggy.commit({"docs/new.md": "reworded\n"})
    claude.extend([calc.edit("a + b", "b + a")])
    buggy.harness("run", "claude", "Swap them.", "--resume", run)
    assert buggy.json("apply", run) == ["calc.py"]
    assert "b + a" in buggy.read("calc.py")
    assert buggy.read("docs/new.md") == "reworded\n"
    buggy.harness("undo", run)
    assert buggy.read("calc.py") == FIXED


def test_commits_are_applied_and_their_branch_is_kept(buggy, fixed):
    run, worktree = fixed
    worktree.commit({})
    assert buggy.json("apply", run) == ["calc.py", "docs/new.md"]
    branch = f"harness/{worktree.root.name}"
    assert f"git branch -D {branch}" in buggy.harness("discard", run).stdout
    assert buggy.git("show", f"{branch}:calc.py") == FIXED
    buggy.harness("discard", run, "--force")
    assert buggy.git("branch") == "* main\n"


def test_line_ends_and_modes_are_the_checkouts(project, claude):
    project.commit({".gitattributes": "*.txt text eol=crlf\n", "a.txt": "1\r\n2\r\n3\r\n"})
    run, worktree, _ = run_in_worktree(project)
    worktree.write({"a.txt": "one\r\n2\r\n3\r\n"})
    (worktree.root / "a.txt").chmod(0o744)
    project.write({"a.txt": "1\r\n2\r\nthree\r\n"})
    (project.root / "a.txt").chmod(0o600)
    project.harness("apply", run)
    assert project.tree()["a.txt"] == (0o100700, b"one\r\n2\r\nthree\r\n")


def test_what_cannot_be_applied_is_named(project, claude):
    project.commit({".gitignore": "node_modules/\n*.log\n", "app/a": "a", "top": "top"})
    project.write({"app/node_modules/dep.js": "dep"})
    claude.extend(
        [Call("fs_write", {"path": path, "content": "x"}) for path in ("node_modules/b", "c.log")]
    )
    run, worktree, _ = run_in_worktree(project, "--root", "app")
    worktree.write({"../top": "edited"})
    done = project.harness("apply", run, cwd=project.root / "app", exits=1)
    assert done.stdout.startswith("Wrote c.log\n\n")
    assert "Left ../top: it is outside the run's root." in done.stderr
    assert "Left node_modules/b: " in done.stderr
    assert "  ../top\n" in project.harness("discard", run, exits=1).stderr


def test_work_in_a_submodule_or_a_merge_is_not_passed_over(project, claude):
    library = Project(project.root.with_name("library"))
    library.commit({"a": "a"})
    project.commit({})
    locally = ("-c", "protocol.file.allow=always", "submodule")
    project.git(*locally, "add", str(library.root))
    project.commit({})
    run, worktree, _ = run_in_worktree(project)
    assert project.json("apply", run) == []
    worktree.git(*locally, "update", "--init")
    worktree.write({"library/a": "mine"})
    assert "Left library/: " in project.harness("apply", run, exits=1).stderr
    assert "  library/\n" in project.harness("discard", run, exits=1).stderr

    project.commit({"b": "b"})
    worktree.git("merge", "--no-ff", "--no-commit", "main")
    assert "A merge is under way" in project.harness("apply", run, exits=1).stderr


def test_a_worktree_of_the_released_format_is_applied(buggy, fixed):
    with closing(sqlite3.connect(locations.state_folder() / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE runs SET memory = json_remove(memory, '$.worktree')")
    buggy.commit({"later": "later"})
    assert buggy.json("apply", fixed[0]) == ["calc.py", "docs/new.md"]


def test_a_sparse_checkout_loses_no_file(project, claude):
    project.commit({"in/a": "a", "out/b": "b"})
    project.git("sparse-checkout", "set", "in")
    run, worktree, _ = run_in_worktree(project)
    project.git("sparse-checkout", "disable")
    worktree.write({"in/a": "edited"})
    assert project.json("apply", run) == ["in/a"]


@pytest.mark.anyio
async def test_the_checkout_follows_any_sequence_of_changes(buggy, fixed):
    run, worktree = fixed
    chance, names = random.Random(1), ["a", "a/b", "a/b/c", "d", "d/é\n", "-e", "calc.py"]
    async with Records(buggy.root) as records:
        found, history = await records.get(run), []
        for _ in range(25):
            for name in chance.sample(names, 2):
                path = worktree.root / name
                for folder in path.parents:
                    if folder.is_symlink() or folder.is_file():
                        folder.unlink()
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                path.unlink(missing_ok=True)
                if kind := chance.randrange(3):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.symlink_to("x") if kind == 1 else path.write_bytes(chance.randbytes(9))
            before = buggy.tree()
            if await found.apply():
                history.append(before)
            assert files_of(buggy) == files_of(worktree)
        for before in reversed(history):
            await found.undo()
            assert buggy.tree() == before


def files_of(project):
    return {path: entry for path, entry in project.tree().items() if entry[1]}


def test_discard_gives_up_the_runs_changes_only(buggy, fixed, home):
    run, worktree = fixed
    before = buggy.tree()
    worktree.write({"calc.py": f"# mine\n{FIXED}", "idea": "mine"})
    said = buggy.harness("discard", run, exits=1).stderr
    assert "lacks:\n  calc.py\n  idea\nKeep them with" in said
    worktree.write({"calc.py": FIXED})
    buggy.write({"idea": "mine"})

    buggy.git("worktree", "lock", str(worktree.root))
    assert "git worktree unlock" in buggy.harness("discard", run, "--force", exits=1).stderr
    buggy.git("worktree", "unlock", str(worktree.root))
    buggy.harness("discard", run)
    (buggy.root / "idea").unlink()
    assert has_no_worktree(buggy, home)
    assert buggy.tree() == before
    assert "+    return a + b" in buggy.harness("diff", run).stdout


def test_discard_sees_an_edit_that_the_run_built_on(buggy, claude, fixed, home):
    run, worktree = fixed
    worktree.write({"calc.py": f"# mine\n{FIXED}"})
    claude.extend([READ, calc.edit("a + b", "b + a")])
    buggy.harness("run", "claude", "Swap them.", "--resume", run)
    assert "  calc.py\n" in buggy.harness("discard", run, exits=1).stderr
    worktree.git("switch", "--detach")
    worktree.commit({})
    assert "is on no branch" in buggy.harness("discard", run, exits=1).stderr
    buggy.harness("discard", run, "--force")
    assert has_no_worktree(buggy, home)


def test_a_worktree_that_was_deleted_by_hand_is_tidied_up(buggy, fixed, home):
    shutil.rmtree(fixed[1].root)
    buggy.harness("discard", fixed[0])
    assert has_no_worktree(buggy, home)


@pytest.mark.anyio
async def test_only_a_worktree_at_rest_is_applied_or_discarded(buggy, claude):
    async with Bridge(buggy.root, policy="supervised", approver="queue") as bridge:
        claude.extend([NEW])
        run = await bridge.start("claude", "Fix it.", worktree=True)
        async for event in run.events():
            if event.type == "approval.requested":
                break
        async with bridge.serve() as endpoint:
            served = await bridge.get(endpoint.run)
        for name in ("apply", "discard"):
            with pytest.raises(BridgeError, match="still working"):
                await getattr(run, name)()
            with pytest.raises(BridgeError, match=f"no worktree to {name}"):
                await getattr(served, name)()
