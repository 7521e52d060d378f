"""Records what a command changed when its bridge did not live to do so."""

import os
from collections.abc import Callable
from pathlib import Path

import anyio

from harness_tools.commands.tracking.checkpoint import Checkpoint
from harness_tools.commands.tracking.observer import Blame, Look, Observer
from harness_tools.commands.tracking.snapshot import Snapshot, changed_ns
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
    blames = await anyio.to_thread.run_sync(_blames, look, last, workspace, sandbox, death_ns)

    def blame(path: str) -> Blame:
        found = blames.get(path, "command")
        return "unsure" if found == "command" and command.in_background else found

    await anyio.to_thread.run_sync(observer.record, look, journal, blame, None)


def _blames(
    look: Look, last: Snapshot, workspace: Workspace, sandbox: Sandbox, death_ns: int
) -> dict[str, Blame]:
    blames: dict[str, Blame] = {}
    for path in look.changed:
        stamp, dated = look.scan.stamps.get(path), path
        is_carried = stamp and path not in last.stamps and changed_ns(stamp) < last.taken_ns
        # A file that came with a renamed folder keeps its times.
        while is_carried and "/" in dated and os.path.dirname(dated) not in last.stamps:
            dated = os.path.dirname(dated)
        if _touched_ns(workspace.root / dated) < death_ns:
            blames[path] = "command"
        elif sandbox.marker.is_secret(path):
            blames[path] = "nobody"
        else:  # it may have changed before as well, which matters unless git has what it held
            blames[path] = "unsure" if path in last.loose or is_carried or not stamp else "nobody"
    # A deletion has no time of its own. It may be the other half of what the command wrote.
    if any(blames[path] == "command" and path in look.scan.stamps for path in blames):
        gone = (path for path in blames if path not in look.scan.stamps)
        blames |= {path: "command" for path in gone if blames[path] == "unsure"}
    return blames


def _touched_ns(path: Path) -> int:
    """When a path last changed, or the nearest folder above one that is gone."""
    return os.lstat(next(filter(os.path.lexists, (path, *path.parents)))).st_ctime_ns
