"""Tells which folders have new or lost entries: by inotify where it can, else by one `stat` each.

The kernel queues an event before the change returns, so either way the answer is never late. The
watchdog and watchfiles packages deliver from a thread, some time after, which a guard cannot use.
"""

import fcntl
import os
import struct
import sys
import termios
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from harness_tools.sandbox.inventory import SETTLING_NS

# So few are quicker to look at than to hand to a thread.
_FEW_FOLDERS = 32
_FEW_EVENT_BYTES = 2_048
# Where timestamps have fractions of a second, they are at most one tick of the kernel's behind.
_FINE_SETTLING_NS = 50_000_000

_NONE = -1
_EVENT = struct.Struct("iIII")
_ENTRIES = 0x40 | 0x80 | 0x100 | 0x200  # IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE
_REAL_FOLDER = 0x1000000 | 0x2000000  # IN_ONLYDIR, IN_DONT_FOLLOW
_OVERFLOW, _WATCH_GONE, _IS_FOLDER = 0x4000, 0x8000, 0x40000000


class FolderWatch:
    """Watches numbered folders, each without those in it. One thread at a time may use it."""

    def __init__(self) -> None:
        self._may_subscribe = False
        self._inotify: _Inotify | None = None
        self._stamps: dict[int, tuple[str, tuple[int, int] | None]] = {}
        """The path and the stamp of each folder that inotify does not report on."""

    def allow_subscribing(self) -> None:
        """Let it use inotify. It then has to be closed."""
        self._may_subscribe = sys.platform == "linux"

    def add(self, folder: int, path: str, *, subscribe: bool = True) -> None:
        """Note changes from now on. Call it before each listing of the folder."""
        if self._may_subscribe:
            self._may_subscribe = False
            with suppress(OSError):  # a user has only 128 instances
                self._inotify = _Inotify()
        if subscribe and self._inotify and self._inotify.add(folder, path):
            self._stamps.pop(folder, None)
        else:
            now, stamp = time.time_ns(), _stamp(path)
            settling = _FINE_SETTLING_NS if stamp[0] % 1_000_000_000 else SETTLING_NS
            self._stamps[folder] = path, stamp if stamp[0] < now - settling else None

    def discard(self, folder: int) -> None:
        self._stamps.pop(folder, None)
        if self._inotify:
            self._inotify.discard(folder)

    @property
    def is_silent(self) -> bool:
        """Whether the kernel reports on every folder, and has nothing to say."""
        return not self._stamps and self._inotify is not None and not self._inotify.queued_bytes

    @property
    def is_quick(self) -> bool:
        """Whether `changed` has so little to do that it may run on the event loop."""
        queued = self._inotify.queued_bytes if self._inotify else 0
        return len(self._stamps) <= _FEW_FOLDERS and queued <= _FEW_EVENT_BYTES

    def changed(self, matters: Callable[[int, str], bool]) -> set[int]:
        """The folders to list again. `matters` may rule out a file, by its folder and name."""
        found = {folder for folder, (path, stamp) in self._stamps.items() if _stamp(path) != stamp}
        for folder, file in self._inotify.events() if self._inotify else ():
            if folder not in found and (file is None or matters(folder, file)):
                found.add(folder)
        return found

    def close(self) -> None:
        """Blocks while the kernel removes the watches."""
        self._may_subscribe = False
        if self._inotify:
            os.close(self._inotify.descriptor)
            self._inotify = None


def _stamp(folder: str) -> tuple[int, int]:
    try:
        status = os.stat(folder)
    except OSError:
        return 0, 0
    return status.st_ctime_ns, status.st_ino


class _Inotify:
    """One inotify instance. It leaves half of the user's watches to their other programs."""

    def __init__(self) -> None:
        import ctypes

        self._most = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
        self._libc = ctypes.CDLL(None)
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            raise OSError("no inotify instance is left")
        # Each is the other's inverse. Both kinds of number are small, and arrays take little room.
        self._folders, self._watches = array("i"), array("i")
        self._count = 0

    def add(self, folder: int, path: str) -> bool:
        earlier = _get(self._watches, folder)
        if earlier == _NONE and self._count >= self._most:
            return False
        name = os.fsencode(path.removesuffix("/"))
        watch = self._libc.inotify_add_watch(self.descriptor, name, _ENTRIES | _REAL_FOLDER)
        if watch != earlier:
            self.discard(folder)
        if watch >= 0:
            self._count += _get(self._folders, watch) == _NONE
            _set(self._folders, watch, folder)
            _set(self._watches, folder, watch)
        return bool(watch >= 0)

    def discard(self, folder: int) -> None:
        if (watch := _get(self._watches, folder)) == _NONE:
            return
        self._watches[folder] = _NONE
        if self._folders[watch] == folder:  # a folder that has moved takes its watch along
            self._folders[watch] = _NONE
            self._count -= 1
            self._libc.inotify_rm_watch(self.descriptor, watch)

    @property
    def queued_bytes(self) -> int:
        return int(struct.unpack("i", fcntl.ioctl(self.descriptor, termios.FIONREAD, b"\0" * 4))[0])

    def events(self) -> Iterator[tuple[int, str | None]]:
        """Each folder that has changed, with the name of the file if it was only that."""
        size = self.queued_bytes
        data, at = os.read(self.descriptor, size) if size else b"", 0
        while at < len(data):
            watch, mask, _, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            if mask & _OVERFLOW:
                yield from ((folder, None) for folder in self._folders if folder != _NONE)
            elif (folder := _get(self._folders, watch)) != _NONE:
                name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                yield folder, None if mask & (_IS_FOLDER | _WATCH_GONE) else name


def _get(numbers: "array[int]", index: int) -> int:
    return numbers[index] if 0 <= index < len(numbers) else _NONE


def _set(numbers: "array[int]", index: int, value: int) -> None:
    numbers.extend(_NONE for _ in range(len(numbers), index + 1))
    numbers[index] = value
