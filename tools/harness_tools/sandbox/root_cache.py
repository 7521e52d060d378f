"""Where a root's private cache, layers and copies of settings are kept, and for how long.

Their names begin alike. A record beside them names the root, is touched by each command, and is
locked by each sandbox that uses them. Everything here blocks.
"""

import fcntl
import hashlib
import os
import re
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness_tools.workspace.removal import remove_tree

_FOLDER = "sandbox"
_TRASH = "pruned-"


class RootCache:
    """One root's private cache. Once held, it is not pruned until it is released."""

    def __init__(self, state: Path, root: Path) -> None:
        self._root, self._lock = os.fsencode(root), threading.Lock()
        self.path = state / _FOLDER / hashlib.sha256(self._root).hexdigest()[:16]
        self._record: int | None = None
        self._release: Callable[[], object] = lambda: None

    def hold(self) -> None:
        path = Path(f"{self.path}.root")
        with self._lock:
            # It may have been pruned while we waited, or deleted by the user since.
            while self._record is None or not _is_at(path, self._record):
                self._release()
                self._record = None
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._record = record = _open(path)
                self._release = weakref.finalize(self, os.close, record)
                fcntl.flock(record, fcntl.LOCK_SH)

    def release(self) -> None:
        """It does not wait, so call it only when no command is being started."""
        self._record = None
        self._release()

    def use(self) -> None:
        """Hold it, and note that a command has used it now."""
        self.hold()
        assert self._record is not None
        os.pwrite(self._record, self._root, 0)


def prune_root_caches(state: Path, max_idle_s: float) -> None:
    """Remove all that is kept for each root that is gone, or that no command has used for long."""
    folder = state / _FOLDER
    names = {path.name.partition(".")[0] for path in folder.glob("*")}
    for name in filter(re.compile("[0-9a-f]{16}").fullmatch, names):
        with suppress(OSError):  # such as the lock being held
            _discard_if_unused(folder / name, max_idle_s)
    for trash in folder.glob(f"{_TRASH}*"):
        remove_tree(trash)


def _discard_if_unused(cache: Path, max_idle_s: float) -> None:
    """Only renames, so that a command that is starting need not wait for a large removal."""
    path = Path(f"{cache}.root")
    with open(_open(path), "rb") as record:  # without one, the time counts from now
        fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
        root, idle_s = record.read(), time.time() - path.stat().st_mtime
        if idle_s > max_idle_s or (root and not os.path.isdir(root)):
            trash = Path(tempfile.mkdtemp(prefix=_TRASH, dir=cache.parent))
            with suppress(OSError):  # a command may have sealed it, and then it cannot be moved
                cache.chmod(0o700)
            for part in set(cache.parent.glob(f"{cache.name}*")) - {path}:
                part.rename(trash / part.name)
            path.unlink()


def _open(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False
