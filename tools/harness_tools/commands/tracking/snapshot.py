"""What is known of the workspace at one moment: enough to tell what changed, and what it was."""

import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

Stamp = tuple[int, int, int, int, int]
"""A path's mode, inode, size, and times of modification and change. A folder has only a mode."""

UNREADABLE = -1
CLOCK_TICK_NS = 20_000_000
"""How far a file's times may lag behind the clock."""


class Role(StrEnum):
    """What a file is to the project."""

    SOURCE = auto()
    IGNORED = auto()
    """Ignored by git, and perhaps precious, like a local database."""
    OUTPUT = auto()
    """Ignored, and named like a cache or the output of a build. Undo does not cover it."""


class Copy(NamedTuple):
    """Where the bytes of a file or link lie in a checkpoint's folder."""

    file: str
    offset: int
    size: int
    is_clone: bool = False
    """It shares its blocks with the original, and takes no room."""


class LooseFile(NamedTuple):
    """A file whose content git could not give back."""

    role: Role
    copy: Copy | None
    """None if it is secret, unreadable, or beyond a limit."""


@dataclass(frozen=True)
class Snapshot:
    """The workspace at one moment. A file that is not loose is as its repository's head has it."""

    stamps: Mapping[str, Stamp] = field(default_factory=dict)
    loose: Mapping[str, LooseFile] = field(default_factory=dict)
    unwatched: Mapping[str, int] = field(default_factory=dict)
    """Folders whose files have no stamps, with their number of files, or `UNREADABLE`."""
    heads: Mapping[str, str | None] = field(default_factory=dict)
    """The commit of each repository, by its folder as in `Tree.listings`."""
    position: int = 0
    """Where the journal ended. What tools wrote after that is not in the snapshot."""
    taken_ns: int = 0

    def role(self, path: str) -> Role:
        return self.loose[path].role if path in self.loose else Role.SOURCE

    def is_committed(self, path: str) -> bool:
        return path in self.stamps and path not in self.loose and not is_folder(self.stamps[path])


def stamp_of(status: os.stat_result | None) -> Stamp | None:
    """None for anything but a file, a link or a folder."""
    if status is None:
        return None
    mode = status.st_mode
    if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        return mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return (mode, 0, 0, 0, 0) if stat.S_ISDIR(mode) else None


def is_folder(stamp: Stamp | None) -> bool:
    return stamp is not None and stat.S_ISDIR(stamp[0])


def size_of(stamp: Stamp) -> int:
    return stamp[2]


def changed_ns(stamp: Stamp) -> int:
    return stamp[4]


def identity(stamp: Stamp) -> tuple[int, ...]:
    """What stays the same when a file is moved, linked or given another mode."""
    return stamp[1:4]


def enclosing(path: str, folders: Collection[str]) -> str | None:
    """The innermost of `folders` that holds `path`. Each ends in `/`, and the root is empty."""
    end = len(path)
    while folders and end > 0:
        end = path.rfind("/", 0, end)
        if path[: end + 1] in folders:
            return path[: end + 1]
    return None
