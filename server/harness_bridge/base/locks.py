"""Locks that hold across threads and processes. The kernel frees one whose holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_POLL_S = 0.002


class LockedError(Exception):
    """Somebody else has held the lock for as long as we would wait."""


@contextmanager
def locked(path: Path, *, wait_s: float) -> Iterator[None]:
    """Hold a file's lock, waiting up to `wait_s` for it. The file is made, and left in place."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        deadline = time.monotonic() + wait_s
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise LockedError(f"{path} is locked")
            time.sleep(_POLL_S)
        yield
    finally:
        # Unlocked by name, since a child between fork and exec shares the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
