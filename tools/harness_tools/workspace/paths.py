"""The folder that tools act on, and the only way from a caller's path to a file in it."""

import errno
import io
import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from harness_tools.errors import ToolError
from harness_tools.results import valid_unicode
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Entry, FileEntry
from harness_tools.text.quoting import quoted

MAX_DEPTH = 128
"""How many nested folders below the root are entered."""
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_PATH = 4_096
# Leaves room for one more name, and for what a sandbox puts in front of a path.
_MAX_FOLDER_BYTES = os.pathconf("/", "PC_PATH_MAX") - 300
_MAX_LINKS = 40
_SPECIAL = {
    stat.S_IFIFO: "a FIFO",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}


@dataclass(frozen=True, slots=True)
class Location:
    """A caller's path, resolved to a place inside the root."""

    path: str
    """Relative to the root, with every link resolved. The root itself is `.`."""
    alias: str | None = None
    """The path as it was given, where that led through a link or was spelled another way."""


class Workspace:
    """The root folder, and safe access to the paths in it.

    Paths are resolved once, before the decision. After it no link is followed again, so a folder
    that is swapped for a link in between leads nowhere.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.resolve(strict=True)
        self._prefix = f"{self.root}/"

    def resolve(self, given: str, *, follow: bool = True) -> Location:
        """Resolve a caller's path, or raise `ToolError` if it is invalid or leaves the root.

        With `follow` off, a link in the last place stands for itself.
        """
        if not given or "\0" in given:
            raise ToolError("invalid", "A path is empty or holds NUL. The root itself is '.'.")
        if len(given) > _MAX_PATH:
            deep = f" and is nested over {MAX_DEPTH} deep" if given.count("/") > MAX_DEPTH else ""
            raise ToolError(
                "invalid", f"A path has over {_MAX_PATH:,} characters{deep}. Shorten it."
            )
        try:
            os.fsencode(given)
            path = self.relative(self._real(given, follow, []))
        except OSError as error:
            raise file_error(given, error) from None
        except UnicodeError:
            raise ToolError("invalid", f"{given!r} cannot be a file's name here.") from None
        if path is None or given.startswith("~/"):
            advice = f"Use a path inside {self.root}.{scratch_hint(given)}"
            raise ToolError("outside_root", f"{quoted(given)} is outside the workspace. {advice}")
        require_shallow(os.path.dirname(path))
        written = self.relative(os.path.normpath(os.path.join(self._prefix, given)))
        return Location(path, None if written == path else written)

    def follow(self, given: str) -> tuple[str, list[str]]:
        """Where a path leads, in the root or not, and each link on the way, all as full paths."""
        links: list[str] = []
        try:
            return self._real(given, True, links) or "/", links
        except OSError as error:
            raise file_error(given, error) from None

    def _real(self, given: str, follow: bool, links: list[str]) -> str:
        """Like `realpath`, but names come out as the disk spells them, and a loop is an error.

        Outside the root nothing is an error, which would tell what is there before the decision.
        """
        if given.startswith(self._prefix):  # the way to the root is known to hold no link
            given = f"./{given[len(self._prefix) :]}"
        real = "" if given.startswith("/") else self._prefix[:-1]
        pending = given.rstrip("/").split("/")[::-1]
        while pending:
            name = pending.pop()
            if name == "..":
                real = real.rpartition("/")[0]
            elif name not in ("", "."):
                if not self._prefix.startswith(f"{real}/{name}/"):
                    try:
                        name = _spelling_on_disk(real, name)
                    except OSError:
                        if self.relative(real):
                            raise
                if (pending or follow) and os.path.islink(f"{real}/{name}"):
                    links.append(f"{real}/{name}")
                    if len(links) > _MAX_LINKS:
                        if not self.relative(real):
                            return links[-1]
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                    target = os.readlink(f"{real}/{name}")
                    pending += target.split("/")[::-1]
                    real = "" if target.startswith("/") else real
                else:
                    real = f"{real}/{name}"
        return real

    def relative(self, absolute: str) -> str | None:
        """A full path as it starts at the root, or None if it lies outside."""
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
                outer, descriptor = descriptor, _open_folder(folder, descriptor)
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

    def walk(self, path: str) -> Iterator[tuple[str, os.stat_result]]:
        """A resolved path and all below it, each folder before its content. Follows no link."""
        pending = [(path, status)] if (status := self.status(path)) else []
        while pending:
            path, status = pending.pop()
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                try:
                    with self.parent(f"{path}/.") as (folder, _):
                        if names := sorted(os.listdir(folder), reverse=True):
                            require_shallow(path)
                        pending += [(f"{path}/{n}", os.lstat(n, dir_fd=folder)) for n in names]
                except OSError as error:
                    raise file_error(path, error) from None

    def open(self, path: str) -> BinaryIO:
        """Open a regular file for reading. Anything else is named, and never waited for."""
        try:
            with self.parent(path) as (folder, name):
                return _open_file(folder, name, os.lstat(name, dir_fd=folder), path)
        except OSError as error:
            raise file_error(path, error) from None

    def entry(self, path: str) -> Entry | None:
        """All that is at a resolved path, or None if nothing is."""
        try:
            with self.parent(path) as (folder, name):
                status = os.lstat(name, dir_fd=folder)
                if stat.S_ISDIR(status.st_mode):
                    return Entry("folder", b"", stat.S_IMODE(status.st_mode))
                if stat.S_ISLNK(status.st_mode):
                    return Entry("link", os.fsencode(os.readlink(name, dir_fd=folder)), 0o777)
                if status.st_size > MAX_EDITABLE_BYTES:
                    raise ToolError(
                        "too_large",
                        f"{quoted(path)} is over 16 MB, too large to change. Tell the user.",
                    )
                with _open_file(folder, name, status, path) as file:
                    return Entry("file", file.read(), stat.S_IMODE(status.st_mode))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise file_error(path, error) from None

    def reference(self, path: str) -> Entry | None:
        """Like `entry`, for a file of any size: it is hashed, and its bytes stay on disk."""
        status = self.status(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            return self.entry(path)
        mode = stat.S_IMODE(status.st_mode)
        try:
            return FileEntry.of(lambda: self.open(path), mode, size=status.st_size)
        except OSError as error:
            raise file_error(path, error) from None


def scratch_hint(path: str) -> str:
    """A sentence to add for a path in /tmp, since commands have another /tmp than the tools."""
    return " For a scratch file in /tmp, use a command." if path.startswith("/tmp/") else ""


def require_shallow(folder: str) -> None:
    """Refuse a folder, given relative to the root, that lies deeper than `MAX_DEPTH`."""
    if folder.count("/") >= MAX_DEPTH:
        raise ToolError(
            "too_large",
            f"This involves folders nested over {MAX_DEPTH} deep, where tools do not go. "
            "Use a shallower path, or ask the user to remove or flatten them.",
        )


def is_out_of_reach(root: Path, folder: str) -> bool:
    """Whether a folder lies too deep, or what is in it may have too long a path for the system."""
    folder = folder.removesuffix("/")
    size = len(os.fsencode(f"{root}/{folder}"))
    return folder.count("/") >= MAX_DEPTH or size > _MAX_FOLDER_BYTES


def repository_top(folder: Path) -> Path | None:
    """The nearest folder, at or above this one, that holds a `.git`."""
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)


def _open_folder(name: str, parent: int) -> int:
    try:
        return os.open(name, _FOLDER, dir_fd=parent)
    except PermissionError:
        # Linux can pass through a folder that may be entered but not listed.
        return os.open(name, _FOLDER | getattr(os, "O_PATH", 0), dir_fd=parent)


def _open_file(folder: int, name: str, status: os.stat_result, path: str) -> BinaryIO:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(
            "invalid", f"{quoted(path)} is a folder, not a file. See into it with fs_list."
        )
    if special := _SPECIAL.get(stat.S_IFMT(status.st_mode)):
        raise ToolError("invalid", f"{quoted(path)} is {special}. Only regular files can be used.")
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    return open(descriptor, "rb", io.DEFAULT_BUFFER_SIZE)  # else it asks if this is a terminal


def _spelling_on_disk(folder: str, name: str) -> str:
    """The entry that `name` stands for, so that the policy judges the file that is really used.

    A disk may ignore case or Unicode form. A model cannot tell `é` from `e` with an accent, and
    knows a byte that is not UTF-8 only as results spell it.
    """
    forms = {unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    if there := os.path.lexists(f"{folder}/{name}"):
        others = {name.swapcase(), *forms} - {name}
        if not any(os.path.lexists(f"{folder}/{other}") for other in others):
            return name
    elif name.isascii() and "\\udc" not in name:
        return name
    try:
        names = os.listdir(folder or "/")
    except (FileNotFoundError, NotADirectoryError):
        names = []
    if name in names:
        return name
    fold = str.casefold if there else str
    wanted = fold(_appearance(name))
    alike = [other for other in names if fold(_appearance(other)) == wanted]
    return alike[0] if len(alike) == 1 else name


def _appearance(name: str) -> str:
    return unicodedata.normalize("NFC", valid_unicode(name))


def file_error(path: str, error: OSError) -> ToolError:
    match error.errno:
        case errno.ENOENT:
            return ToolError(
                "not_found", f"{quoted(path)} does not exist. Search for the right name."
            )
        case errno.ENOTDIR:
            return ToolError(
                "not_found", f"Part of {quoted(path)} is not a folder. Check the path."
            )
        case errno.ELOOP:
            return ToolError(
                "invalid", f"{quoted(path)} leads through an unresolvable link. Check it."
            )
        case errno.ENAMETOOLONG:
            return ToolError("invalid", "The name is too long for the file system. Shorten it.")
        case errno.ENOTEMPTY | errno.EEXIST:
            return ToolError("stale", f"{quoted(path)} changed meanwhile. Look at it again.")
        case _:
            return ToolError("failed", f"{quoted(path)}: {error.strerror}. Tell the user.")
