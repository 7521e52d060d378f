"""Copies the files whose present content git could not give back, the most valuable first."""

import stat
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from harness_tools.commands.tracking import limits
from harness_tools.commands.tracking.checkpoint import Checkpoint
from harness_tools.commands.tracking.snapshot import Copy, LooseFile, Role, Snapshot, Stamp, size_of
from harness_tools.errors import ToolError
from harness_tools.workspace.paths import Workspace


def copy_loose_files(
    workspace: Workspace,
    checkpoint: Checkpoint,
    stamps: Mapping[str, Stamp],
    roles: Mapping[str, Role],
    is_secret: Callable[[str], bool],
) -> dict[str, LooseFile]:
    """Each loose file with its copy: the last snapshot's if it is unchanged, or else a new one."""
    last = checkpoint.saved.snapshot
    loose = {
        path: LooseFile(role, _earlier_copy(last, path, stamps[path]))
        for path, role in roles.items()
    }
    copies: Collection[Copy] = [file.copy for file in loose.values() if file.copy]
    room = limits.MAX_COPIED_BYTES - sum(copy.size for copy in copies if not copy.is_clone)
    wanted = [p for p, file in loose.items() if not file.copy and file.role is not Role.OUTPUT]
    wanted.sort(key=lambda path: (roles[path] is Role.IGNORED, size_of(stamps[path])))
    for path in wanted[: max(limits.MAX_COPIED_FILES - len(copies), 0)]:
        if not is_secret(path) and (copy := _copy(workspace, checkpoint, path, stamps[path], room)):
            loose[path] = LooseFile(roles[path], copy)
            room -= 0 if copy.is_clone else copy.size
    return loose


def _earlier_copy(last: Snapshot, path: str, stamp: Stamp) -> Copy | None:
    return last.loose[path].copy if path in last.loose and last.stamps[path] == stamp else None


def _copy(
    workspace: Workspace, checkpoint: Checkpoint, path: str, stamp: Stamp, room: int
) -> Copy | None:
    # Without a copy the command still runs. If it changes this file, undo says so.
    with suppress(ToolError, OSError):
        if stat.S_ISLNK(stamp[0]):
            link = workspace.reference(path)
            return checkpoint.keep(link.data) if link and link.kind == "link" else None
        with workspace.open(path) as file:
            return checkpoint.keep_file(file, min(room, limits.MAX_COPY_BYTES))
    return None
