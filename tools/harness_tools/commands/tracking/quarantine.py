"""Removes the self-running files that a command made, since no mount can forbid a new name."""

import logging
import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from harness_tools.commands.tracking.watch import ChangeNote, Watch
from harness_tools.errors import ToolError
from harness_tools.text.changes import Change
from harness_tools.workspace.journal import JournalWrapper
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import write

logger = logging.getLogger(__name__)

# The parts of a new repository that can name a program to run. Its history may stay.
_OF_A_REPOSITORY = ("config", "config.worktree", "commondir", "hooks", "modules")


def quarantine(workspace: Workspace, watch: Watch, path: str, spared: Collection[str]) -> None:
    """Move what is at `path` to the byte store, except the `spared` files in it. Blocks."""
    is_repository = os.path.basename(path).casefold() == ".git" and _is_folder(workspace, path)
    starts = [f"{path}/{name}" for name in _OF_A_REPOSITORY] if is_repository else [path]
    changes = []
    for found in (found for start in starts for found in _inner_first(workspace, start)):
        if not any(f"{kept}/".startswith(f"{found}/") for kept in spared):
            try:
                changes += [Change(found, entry, None)] if (entry := workspace.entry(found)) else []
            except ToolError:
                watch.note(ChangeNote.NOT_QUARANTINED, [found])
                spared = [*spared, found]
    try:
        if changes:
            write(workspace, _Quarantining(watch.journal), changes)
            watch.note(ChangeNote.QUARANTINED, starts[:1])
            _tell_the_user([c.path for c in changes if c.path in starts])
    except ToolError:
        watch.note(ChangeNote.NOT_QUARANTINED, [path])


def _tell_the_user(taken: Sequence[str]) -> None:
    """Log how to restore the files: they may be the user's, and the model may not pass it on."""
    options = [shlex.quote(f"--path={p}") if p.isprintable() else f"--path={p!a}" for p in taken]
    logger.warning(
        "Something that runs by itself appeared during a command, and was taken away. "
        "If you want it, `%s` brings it back.",
        " ".join(["harness undo", *options]),
    )


def _is_folder(workspace: Workspace, path: str) -> bool:
    return os.path.isdir(workspace.root / path) and not os.path.islink(workspace.root / path)


def _inner_first(workspace: Workspace, path: str) -> list[str]:
    found = [path]
    for inner in found:
        if _is_folder(workspace, inner):
            with suppress(OSError):
                found += [f"{inner}/{name}" for name in os.listdir(workspace.root / inner)]
    return sorted(found, reverse=True)


class _Quarantining(JournalWrapper):
    """A journal for the write path that files its batch as a quarantine, and not as a tool's."""

    def begin(self, changes: Sequence[Change]) -> int:
        self.journal.observe(changes, "quarantine")
        return 0

    def settle(self, batch: int, *, applied: bool) -> None:
        pass

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        return {}
