"""The folder that tools act on, and the only way from a caller's path to a file in it."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from harness_tools.changes import MAX_EDITABLE_BYTES, Entry
from harness_tools.errors import ToolError

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_SPECIAL = {
    stat.S_IFDIR: "a folder",
    stat.S_IFIFO: "a FIFO",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}


@dataclass(frozen=True, slots=True)
class Location:
    path: str
    """Relative to the root, with every link resolved. The root itself is `.`."""
    alias: str | None = None
    """The path as it was given, where that led through a link."""


class Workspace:
    """Paths are resolved once, before the decision. After it no link is followed again, so a
    folder that is swapped for a link in between leads nowhere."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve(strict=True)
        self._prefix = f"{self.root}/"

    def resolve(self, given: str, *, follow: bool = True) -> Location:
        """With `follow` off, a link in the last place stands for itself."""
        if not given or "\0" in given:
            raise ToolError("invalid", "A path is empty or holds NUL. The root itself is '.'.")
        joined = os.path.join(self._prefix, given)
        folder, name = os.path.split(joined.rstrip("/"))
        try:
            if follow or name in (".", ".."):
                real = os.path.realpath(joined)
            else:
                real = os.path.join(os.path.realpath(folder), name)
        except (OSError, ValueError):
            raise ToolError("invalid", f"{given!r} cannot be a file's name here.") from None
        path = self._relative(real)
        if path is None:
            raise ToolError(
                "outside_root", f"{given} is outside the workspace. Use a path inside {self.root}."
            )
        written = self._relative(os.path.normpath(joined))
        return Location(path, None if written == path else written)

    def _relative(self, absolute: str) -> str | None:
        if not f"{absolute}/".startswith(self._prefix):
            return None
        return absolute[len(self._prefix) :] or "."

    @contextmanager
    def parent(self, path: str) -> Iterator[tuple[int, str]]:
        """The open folder that holds a resolved path, and the name in it."""
        *folders, name = path.split("/")
        descriptor = os.open(self.root, _FOLDER)
        try:
            for folder in folders:
                outer, descriptor = descriptor, os.open(folder, _FOLDER, dir_fd=descriptor)
                os.close(outer)
            yield descriptor, name
        finally:
            os.close(descriptor)

    def status(self, path: str) -> os.stat_result | None:
        """What `lstat` says of a resolved path, or None if nothing is there."""
        try:
            with self.parent(path) as (folder, name):
                return os.stat(name, dir_fd=folder, follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise file_error(path, error) from None

    def open(self, path: str) -> BinaryIO:
        """Open a regular file for reading. Anything else is named, and never waited for."""
        try:
            with self.parent(path) as (folder, name):
                mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
                if special := _SPECIAL.get(stat.S_IFMT(mode)):
                    raise ToolError("invalid", f"{path} is {special}, not a file.")
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                return open(os.open(name, flags, dir_fd=folder), "rb")
        except OSError as error:
            raise file_error(path, error) from None

    def entry(self, path: str) -> Entry | None:
        """All that is at a resolved path, or None if nothing is."""
        status = self.status(path)
        if status is None:
            return None
        if stat.S_ISDIR(status.st_mode):
            return Entry("folder", b"", stat.S_IMODE(status.st_mode))
        if stat.S_ISLNK(status.st_mode):
            with self.parent(path) as (folder, name):
                return Entry("link", os.fsencode(os.readlink(name, dir_fd=folder)), 0o777)
        if status.st_size > MAX_EDITABLE_BYTES:
            raise ToolError("too_large", f"{path} is over 16 MB, too large to change here.")
        with self.open(path) as file:
            return Entry("file", file.read(), stat.S_IMODE(status.st_mode))


def file_error(path: str, error: OSError) -> ToolError:
    match error.errno:
        case errno.ENOENT:
            return ToolError("not_found", f"{path} does not exist. Search for the right name.")
        case errno.ENOTDIR:
            return ToolError("not_found", f"Part of {path} is not a folder. Check the path.")
        case errno.ELOOP:
            return ToolError("invalid", f"{path} leads through a link that cannot be resolved.")
        case errno.ENAMETOOLONG:
            return ToolError("invalid", "The name is too long for the file system. Shorten it.")
        case _:
            return ToolError("failed", f"{path}: {error.strerror}. Tell the user.")
