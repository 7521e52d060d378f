"""Records what a command changed when its bridge did not live to do so."""

import os
from collections.abc import Callable
from pathlib import Path

import anyio

from harness_tools.commands.tracking.checkpoint import Checkpoint
from harness_tools.commands.tracking.observer import Blame, Observer
from harness_tools.commands.tracking.snapshot import changed_ns, is_folder
from harness_tools.commands.tracking.tracker import BEAT_S
from harness_tools.sandbox import Sandbox
from harness_tools.workspace.journal import Journal
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import recover

_DYING_NS = int(4 * BEAT_S * 1e9)
"""How long after the last beat the command may still have been at work."""


async def settle(
    checkpoint: Checkpoint,
    workspace: Workspace,
    sandbox: Sandbox,
    journal_of: Callable[[int], Journal],
) -> None:
    """Record the changes since a dead process's checkpoint, in the journal of its command's call.

    Days may have passed. So a change is the command's only if its time says so.
    """
    last, command = checkpoint.saved.snapshot, checkpoint.saved.running
    if command is None:
        return
    death_ns, observer = (
        checkpoint.last_beat_ns + _DYING_NS,
        Observer(workspace, sandbox, checkpoint),
    )
    journal = journal_of(command.call)
    await anyio.to_thread.run_sync(recover, workspace, journal)
    look = await observer.look()

    def blame(path: str) -> Blame:
        stamp = look.scan.stamps.get(path)
        is_file = stamp is not None and not is_folder(stamp)
        if (
            changed_ns(stamp) if stamp and is_file else _touched_ns(workspace.root / path)
        ) < death_ns:
            return "unsure" if command.in_background else "command"
        # It may have been changed before as well. That matters if git does not have what it held.
        return "unsure" if path in last.loose or stamp is None else "nobody"

    await anyio.to_thread.run_sync(observer.record, look, journal, blame, None)


def _touched_ns(path: Path) -> int:
    """When a folder last changed, or the nearest one above a path that is gone."""
    return os.lstat(next(filter(os.path.lexists, (path, *path.parents)))).st_ctime_ns
