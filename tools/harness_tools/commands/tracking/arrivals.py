"""Tells a file that a command made from one that it moved in from where we do not look."""

import os
import struct
import sys
from functools import cache
from pathlib import Path
from typing import Any

from harness_tools.commands.tracking.snapshot import CLOCK_TICK_NS

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80


def existed_before(path: Path, moment_ns: int) -> bool:
    """Whether a file is older than a moment, and has no other name. Then it is the original."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    born_ns = birth_ns(path, status) or status.st_mtime_ns
    return status.st_nlink == 1 and born_ns < moment_ns - CLOCK_TICK_NS


def birth_ns(path: Path, status: os.stat_result) -> int | None:
    """When the file was created, if the disk says. On Linux, only statx(2) gives that."""
    if sys.platform != "linux":
        return int(getattr(status, "st_birthtime", 0) * 1e9)
    import ctypes  # not at every start of a server

    statx, result = _statx(), ctypes.create_string_buffer(_STATX_BYTES)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result):
        return None
    (known,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
    return int(seconds * 1_000_000_000 + nanoseconds) if known & _STATX_BTIME else None


@cache
def _statx() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)
