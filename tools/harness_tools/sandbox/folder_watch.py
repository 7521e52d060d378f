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
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from harness_tools.sandbox.inventory import SETTLING_NS

# So few are quicker to `stat` than to hand to a thread, and a user has only 128 inotify instances.
_FEW_FOLDERS = 32
_FEW_EVENT_BYTES = 2_048
# Where timestamps have fractions of a second, they are at most one tick of the kernel's behind.
_FINE_SETTLING_NS = 50_000_000

_EVENT = struct.Struct("iIII")
_ENTRIES = 0x40 | 0x80 | 0x100 | 0x200  # IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE
_REAL_FOLDER = 0x1000000 | 0x2000000  # IN_ONLYDIR, IN_DONT_FOLLOW
_OVERFLOW, _WATCH_GONE, _IS_FOLDER = 0x4000, 0x8000, 0x40000000


class FolderWatch:
    """Watches folders, each without those in it. One thread at a time may use it."""

    def __init__(self) -> None:
        self._may_subscribe = False
        self._inotify: _Inotify | None = None
        self._stamps: dict[str, tuple[int, int] | None] = {}

    def allow_subscribing(self) -> None:
        """Let it use inotify. It then has to be closed."""
        self._may_subscribe = sys.platform == "linux"

    def add(self, folder: str, *, subscribe: bool = True) -> None:
        """Note changes from now on. Call it before each listing of the folder."""
        if self._may_subscribe and len(self._stamps) >= _FEW_FOLDERS:
            self._may_subscribe = False
            with suppress(OSError):
                self._inotify = _Inotify()
                self._stamps = dict.fromkeys(self._stamps)  # so that each is added again
        if subscribe and self._inotify and self._inotify.add(folder):
            self._stamps.pop(folder, None)
        else:
            now, stamp = time.time_ns(), _stamp(folder)
            settling = _FINE_SETTLING_NS if stamp[0] % 1_000_000_000 else SETTLING_NS
            self._stamps[folder] = stamp if stamp[0] < now - settling else None

    def discard(self, folder: str) -> None:
        self._stamps.pop(folder, None)
        if self._inotify:
            self._inotify.discard(folder)

    @property
    def is_quick(self) -> bool:
        """Whether `changed` has so little to do that it may run on the event loop."""
        queued = self._inotify.queued_bytes if self._inotify else 0
        return len(self._stamps) <= _FEW_FOLDERS and queued <= _FEW_EVENT_BYTES

    def changed(self, matters: Callable[[str, str], bool]) -> set[str]:
        """The folders to list again. `matters` may rule out a file, by its folder and name."""
        found = {folder for folder, stamp in self._stamps.items() if _stamp(folder) != stamp}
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
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}

    def add(self, folder: str) -> bool:
        if folder not in self._watches and len(self._watches) >= self._most:
            return False
        path = os.fsencode(folder.removesuffix("/"))
        watch = self._libc.inotify_add_watch(self.descriptor, path, _ENTRIES | _REAL_FOLDER)
        if watch != self._watches.get(folder):
            self.discard(folder)
        if watch >= 0:
            self._folders[watch], self._watches[folder] = folder, watch
        return bool(watch >= 0)

    def discard(self, folder: str) -> None:
        watch = self._watches.pop(folder, -1)
        if self._folders.get(watch) == folder:  # a folder that has moved takes its watch along
            del self._folders[watch]
            self._libc.inotify_rm_watch(self.descriptor, watch)

    @property
    def queued_bytes(self) -> int:
        return int(struct.unpack("i", fcntl.ioctl(self.descriptor, termios.FIONREAD, b"\0" * 4))[0])

    def events(self) -> Iterator[tuple[str, str | None]]:
        """Each folder that has changed, with the name of the file if it was only that."""
        size = self.queued_bytes
        data, at = os.read(self.descriptor, size) if size else b"", 0
        while at < len(data):
            watch, mask, _, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            if mask & _OVERFLOW:
                yield from ((folder, None) for folder in self._watches)
            elif folder := self._folders.get(watch):
                name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                yield folder, None if mask & (_IS_FOLDER | _WATCH_GONE) else name
