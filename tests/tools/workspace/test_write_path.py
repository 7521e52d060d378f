"""The one write path: what a file keeps, and all or nothing whatever goes wrong."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import nullcontext
from itertools import count

import pytest

from harness_tools.errors import ToolError
from harness_tools.text.changes import Change, Entry
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import recover, write
from tests.support.files import edits, quick_agent, read_all, v4a
from tests.support.project import CHECKOUT

FILES = {"a": "a\n", "b": "b\n", "gone": "gone\n", "moved": "moved\n"}
PATCH = v4a(
    *("*** Update File: a", "-a", "+A", "*** Add File: new/deep/c", "+c"),
    *("*** Delete File: gone", "*** Update File: moved", "*** Move to: new/moved"),
    *("*** Update File: b", "-b", "+B"),
)
FOLDER = Entry("folder", b"", 0o755)


def file(text):
    return Entry("file", text.encode(), 0o644)


def contents(project):
    return {path: data for path, (_, data) in project.tree().items()}


class MemoryJournal:
    def __init__(self, *open_batches):
        self.open, self.settled = dict(enumerate(open_batches)), []

    def lock(self):
        return nullcontext()

    def begin(self, changes):
        self.open[99] = list(changes)
        return 99

    def settle(self, batch, *, applied):
        self.settled.append((self.open.pop(batch), applied))

    def unsettled(self):
        return dict(self.open)


async def test_modes_owner_and_attributes_are_kept(project):
    project.write({"755": "a", "600": "a"})
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    async with project.agent() as agent:
        for name in ("755", "600"):
            path = project.root / name
            os.chown(path, *owner)
            path.chmod(int(name, 8))
            if sys.platform == "linux":
                os.setxattr(path, "user.note", b"kept")
            await read_all(agent, name)
            await agent.ok("fs_edit", edits=edits(name, "a", "b"))
            status = path.stat()
            assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (
                int(name, 8),
                *owner,
            )
            assert sys.platform != "linux" or os.getxattr(path, "user.note") == b"kept"


async def test_read_only_files_and_folders_are_refused_even_for_root(project):
    project.write({"a": "a\n", "locked": "a\n", "shut/b": "a\n"})
    (project.root / "locked").chmod(0o444)
    (project.root / "shut").chmod(0o555)
    before = project.tree()
    async with project.agent() as agent:
        await read_all(agent, "a", "locked", "shut/b")
        for name, says in {
            "locked": "is read-only",
            "shut/b": "is in the read-only folder",
        }.items():
            patch = v4a("*** Update File: a", "-a", "+b", f"*** Update File: {name}", "-a", "+b")
            assert f"{name} {says}" in await agent.fails("failed", "fs_patch", patch=patch)
        await agent.fails("failed", "fs_delete", path="shut/b")
        await agent.fails("failed", "fs_write", path="shut/new/c", content="")
    assert project.tree() == before


async def test_a_hard_link_never_carries_an_edit_to_another_file_and_the_break_is_told(
    project, home
):
    project.write({"f": "a\n"})
    os.link(project.root / "f", home / "store")
    async with project.agent() as agent:
        await read_all(agent, "f")
        assert "f had 1 other hard link" in await agent.ok("fs_edit", edits=edits("f", "a", "b"))
    assert (project.read("f"), (home / "store").read_text()) == ("b\n", "a\n")


@pytest.mark.parametrize("function", ["fsync", "replace", "mkdir"])
async def test_a_full_disk_at_any_step_leaves_all_or_nothing(project, monkeypatch, function):
    project.write(FILES)
    before, real = project.tree(), getattr(os, function)
    async with project.agent() as agent:
        await read_all(agent, *FILES)
        for step in count():
            calls = count()

            def failing(*arguments, step=step, calls=calls, **options):
                # The lock's own folder is made by path, and is not what this is about.
                if (options or function == "fsync") and next(calls) == step:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return real(*arguments, **options)

            monkeypatch.setattr(os, function, failing)
            text = await agent.call("fs_patch", patch=PATCH)
            if not agent.failed:
                break
            assert "No space left" in text
            assert project.tree() == before
    assert step >= 2
    assert set(project.tree()) == {"a", "b", "new", "new/deep", "new/deep/c", "new/moved"}


async def test_a_kill_at_any_step_leaves_all_or_nothing_after_a_restart(project):
    command = [sys.executable, "-m", "tests.support.dying_server", project.root, PATCH]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    killed, restarted = [], []
    with subprocess.Popen(command, cwd=CHECKOUT, **pipes) as servers:
        for step in count():
            for path in project.root.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            project.write(FILES)
            nothing = project.tree()
            print(step, file=servers.stdin)
            if (code := int(servers.stdout.readline())) == 0:
                break
            assert code == -signal.SIGKILL
            killed.append(project.tree())
            async with quick_agent(project.root):
                restarted.append(project.tree())
    everything = project.tree()
    assert sum(tree not in (nothing, everything) for tree in killed) >= 8
    assert all(tree in (nothing, everything) for tree in restarted)
    assert (restarted[0], restarted[-1]) == (nothing, everything)


def test_recovery_leaves_alone_a_file_that_changed_since(project):
    changes = [Change(name, file("old"), file("new")) for name in "abc"]
    project.write({"a": "new", "b": "the user's", "c": "old"})
    journal = MemoryJournal(changes)
    recover(Workspace(project.root), journal)
    assert contents(project) == {"a": b"old", "b": b"the user's", "c": b"old"}
    assert journal.settled == [(changes, False)]


def test_recovery_keeps_a_finished_batch_that_was_not_settled(project):
    changes = [Change(name, file("old"), file("new")) for name in "ab"]
    project.write({"a": "new", "b": "new, and the user's"})
    journal = MemoryJournal(changes)
    recover(Workspace(project.root), journal)
    assert contents(project) == {"a": b"new", "b": b"new, and the user's"}
    assert journal.settled == [(changes, True)]


def test_recovery_restores_a_file_that_was_about_to_become_a_folder(project):
    recover(Workspace(project.root), MemoryJournal([Change("a", file("old"), FOLDER)]))
    assert contents(project) == {"a": b"old"}


def test_changes_to_one_path_join_and_can_be_reversed(project):
    workspace, journal = Workspace(project.root), MemoryJournal()
    write(workspace, journal, [Change("a", None, file("1"))])
    changes = [
        Change("a/b", None, file("3")),
        Change("a", file("1"), file("2")),
        Change("a", file("2"), None),
        Change("a", None, FOLDER),
    ]
    write(workspace, journal, changes)
    assert contents(project) == {"a": False, "a/b": b"3"}
    assert journal.settled[-1] == ([Change("a", file("1"), FOLDER), changes[0]], True)
    write(workspace, journal, [change.reversed() for change in reversed(changes)])
    assert contents(project) == {"a": b"1"}
    with pytest.raises(ToolError, match="stale"):
        write(workspace, journal, [changes[1], changes[1]])


def test_a_save_by_an_editor_during_the_write_is_not_overwritten(project):
    class Slow(MemoryJournal):
        def begin(self, changes):
            project.write({"b": "the user's"})
            return super().begin(changes)

    workspace = Workspace(project.root)
    write(workspace, MemoryJournal(), [Change(name, None, file("old")) for name in "ab"])
    with pytest.raises(ToolError, match="b changed meanwhile"):
        write(workspace, Slow(), [Change(name, file("old"), file("new")) for name in "ab"])
    assert contents(project) == {"a": b"old", "b": b"the user's"}
