"""Copies of the files whose present content git could not give back."""

import os
import stat
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness_tools.errors import ToolError
from harness_tools.sandbox.inventory import SETTLING_NS
from harness_tools.text.changes import Entry, Kind
from harness_tools.workspace.paths import Workspace

_MAX_STORED_BYTES = 512 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class _Stored:
    """Where one content lies in the file of copies."""

    kind: Kind
    mode: int
    digest: str
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class FileCopy:
    """One file or link as it was at one moment."""

    stamp: tuple[int, int, int]
    settled: bool
    """Old enough that another change would show in the stamp."""
    stored: _Stored | None
    """None if the file is secret, too large or unreadable."""

    def differs_from(self, other: "FileCopy") -> bool:
        if self.stored and other.stored:
            return self.stored is not other.stored
        return self.stamp != other.stamp


class FileCopies:
    """The store of copies: one unnamed temporary file holds all their contents."""

    def __init__(self, workspace: Workspace, scratch: Path) -> None:
        self._workspace, self._scratch = workspace, scratch
        self._file: IO[bytes] | None = None
        self._size = 0

    def close(self) -> None:
        if self._file:
            self._file.close()

    def take(self, path: str, earlier: FileCopy | None, *, secret: bool) -> FileCopy | None:
        """Copy a path, reusing `earlier` if it is unchanged. None if no file or link is there."""
        try:
            status = os.lstat(f"{self._workspace.root}/{path}")
        except OSError:
            return None
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return None
        stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
        if earlier and earlier.settled and earlier.stamp == stamp:
            return earlier
        settled, stored = status.st_ctime_ns < time.time_ns() - SETTLING_NS, None
        if not secret and self._size + status.st_size <= _MAX_STORED_BYTES:
            with suppress(ToolError, OSError):
                if entry := self._workspace.entry(path):
                    stored = self._store(entry, earlier.stored if earlier else None)
        return FileCopy(stamp, settled, stored)

    def entry(self, copy: FileCopy) -> Entry | None:
        if copy.stored is None or self._file is None:
            return None
        data = os.pread(self._file.fileno(), copy.stored.size, copy.stored.offset)
        return Entry(copy.stored.kind, data, copy.stored.mode)

    def _store(self, entry: Entry, earlier: _Stored | None) -> _Stored | None:
        identity = (entry.kind, entry.mode, entry.digest)
        if earlier and (earlier.kind, earlier.mode, earlier.digest) == identity:
            return earlier
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115
        offset, size = self._size, len(entry.data)
        if os.pwrite(self._file.fileno(), entry.data, offset) < size:
            return None
        self._size += size
        return _Stored(*identity, offset, size)
