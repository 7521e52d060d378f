"""What a path held before a command and holds after it, from whichever source knows."""

import stat
from collections.abc import Callable, Mapping
from contextlib import suppress

from harness_tools.commands.tracking import limits
from harness_tools.commands.tracking.checkpoint import Checkpoint
from harness_tools.commands.tracking.snapshot import (
    Copy,
    Snapshot,
    Stamp,
    identity,
    is_folder,
    size_of,
)
from harness_tools.errors import ToolError
from harness_tools.text.changes import Entry, FileEntry
from harness_tools.workspace.paths import Workspace


class UnknownContentError(Exception):
    """A file is secret, unreadable, or beyond a limit."""


class Contents:
    """The entries of two snapshots. `committed` has copies of what was taken from git."""

    def __init__(
        self,
        workspace: Workspace,
        checkpoint: Checkpoint,
        new: Snapshot,
        committed: Mapping[str, tuple[int, Copy]],
        is_secret: Callable[[str], bool],
    ) -> None:
        self._workspace, self._checkpoint, self._is_secret = workspace, checkpoint, is_secret
        self._old, self._new, self._committed = checkpoint.saved.snapshot, new, committed
        self._room_to_hash = limits.MAX_HASHED_BYTES
        self._after: dict[str, Entry] = {}
        self._by_identity: dict[tuple[int, ...], str] | None = None

    def before(self, path: str) -> Entry | None:
        stamp, loose = self._old.stamps.get(path), self._old.loose.get(path)
        if path in self._committed:
            mode, copy = self._committed[path]
            return self._checkpoint.entry(copy, mode)
        if stamp is None or is_folder(stamp):
            return _folder(stamp)
        if loose and loose.copy:
            return self._from_copy(loose.copy, stamp)
        # A file that was only moved, or given another mode, needed no copy.
        if not self._is_secret(path) and (now_at := self.moved_to(path)):
            entry = self.after(now_at)
            assert entry is not None
            return entry.with_mode(stat.S_IMODE(stamp[0])) if entry.kind == "file" else entry
        raise UnknownContentError

    def after(self, path: str) -> Entry | None:
        stamp = self._new.stamps.get(path)
        if stamp is None or is_folder(stamp):
            return _folder(stamp)
        if path not in self._after:
            self._after[path] = self._read(path, stamp)
        return self._after[path]

    def moved_to(self, path: str) -> str | None:
        """Where the very file that was at `path` is now, unchanged. That may be the same place."""
        stamp, now = self._old.stamps[path], self._new.stamps.get(path)
        if now and identity(now) == identity(stamp):
            return path
        if self._by_identity is None:
            stamps, old = self._new.stamps.items(), self._old.stamps
            self._by_identity = {identity(its): p for p, its in stamps if old.get(p) != its}
        return self._by_identity.get(identity(stamp))

    def _from_copy(self, copy: Copy, stamp: Stamp) -> Entry:
        if copy.is_clone:  # which cost nothing to make, and so may have any size
            self._take_room(copy.size)
        return self._checkpoint.entry(copy, stamp[0])

    def _take_room(self, size: int) -> None:
        if size > self._room_to_hash:
            raise UnknownContentError
        self._room_to_hash -= size

    def _read(self, path: str, stamp: Stamp) -> Entry:
        if (loose := self._new.loose.get(path)) and loose.copy:
            return self._from_copy(loose.copy, stamp)
        if not self._is_secret(path):
            self._take_room(size_of(stamp))
            with suppress(ToolError, OSError):
                if (entry := self._workspace.reference(path)) and entry.kind != "folder":
                    return entry.without_content() if isinstance(entry, FileEntry) else entry
        raise UnknownContentError


def _folder(stamp: Stamp | None) -> Entry | None:
    return Entry("folder", b"", stat.S_IMODE(stamp[0])) if stamp else None
