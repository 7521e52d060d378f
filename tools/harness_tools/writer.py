"""The one write path: atomic for each file, and all or nothing across files."""

import os
import secrets
from collections.abc import Sequence
from contextlib import suppress

from harness_tools.changes import Change, Entry, Journal
from harness_tools.errors import ToolError
from harness_tools.workspace import Workspace, file_error


def write(workspace: Workspace, journal: Journal, changes: Sequence[Change]) -> None:
    """Apply `changes` in order, provided that each path still holds its `before`.

    A folder is a change of its own: it comes before what is made in it, and after what is
    removed from it. This blocks, so call it from a worker thread.
    """
    with journal.lock():
        _recover(workspace, journal)
        for change in changes:
            if workspace.entry(change.path) != change.before:
                raise ToolError(
                    "stale",
                    f"{change.path} changed meanwhile, so nothing was written. Read it again.",
                )
        batch = journal.begin(changes)
        try:
            for change in changes:
                _apply(workspace, change)
            journal.settle(batch, applied=True)
        except BaseException:
            _roll_back(workspace, changes)
            journal.settle(batch, applied=False)
            raise


def recover(workspace: Workspace, journal: Journal) -> None:
    """Take back whatever a writer that died left half done."""
    if journal.unsettled():
        with journal.lock():
            _recover(workspace, journal)


def _recover(workspace: Workspace, journal: Journal) -> None:
    for batch, changes in journal.unsettled().items():
        _roll_back(workspace, changes)
        journal.settle(batch, applied=False)


def _roll_back(workspace: Workspace, changes: Sequence[Change]) -> None:
    for change in reversed(changes):
        # A path that holds anything else was never reached, or has been changed by someone since.
        with suppress(ToolError):
            if workspace.entry(change.path) == change.after:
                _apply(workspace, change.reversed())


def _apply(workspace: Workspace, change: Change) -> None:
    before, after = change.before, change.after
    try:
        with workspace.parent(change.path) as (folder, name):
            if before and (after is None or (before.kind == "folder") != (after.kind == "folder")):
                (os.rmdir if before.kind == "folder" else os.unlink)(name, dir_fd=folder)
            if after and after.kind == "folder":
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                os.chmod(name, after.mode, dir_fd=folder)
            elif after:
                _replace(folder, name, after)
            os.fsync(folder)
    except OSError as error:
        raise file_error(change.path, error) from None


def _replace(folder: int, name: str, entry: Entry) -> None:
    staged = f".harness-{secrets.token_hex(8)}.tmp"
    try:
        if entry.kind == "link":
            os.symlink(entry.data, staged, dir_fd=folder)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(staged, flags, 0o600, dir_fd=folder), "wb") as file:
                file.write(entry.data)
                file.flush()
                os.fchmod(file.fileno(), entry.mode)
                os.fsync(file.fileno())
        os.replace(staged, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(staged, dir_fd=folder)
        raise
