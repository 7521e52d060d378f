"""Lets commands write to the user's caches without changing them, and keeps what they wrote.

A command sees three layers: the user's folder, what this root's earlier commands wrote, and a
folder of its own that takes its writes. Two mounts may not share that last one. So it is folded
into the second layer once its command has ended, which a lock on it tells.

Commands choose every name and link in these folders, so none is followed. Everything here blocks.
"""

import errno
import fcntl
import hashlib
import json
import os
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from harness_tools.sandbox.view import Overlay, Overlays
from harness_tools.workspace.removal import remove_tree

_OPAQUE = "user.overlay.opaque"
_MAX_DEPTH = 64
# Indexes and databases, which the user and commands both rewrite, lie this near the top.
_INDEX_DEPTH = 2
_NEVER_STARTED_S = 3600


class OverlayStore:
    """The layers of one root, which all its runs share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._compared: set[Path] = set()

    def begin(
        self,
        caches: Iterable[Path],
        mounted_inside: Iterable[Path] = (),
        keeping: Mapping[str, bool] | None = None,
    ) -> Overlays:
        """The overlays for one more command, over what all ended ones have written.

        `keeping` tells whether writes last at a path and below it. By default they do.
        """
        kept, commands = self._folder / "kept", self._folder / "commands"
        commands.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _locked(self._folder, fcntl.LOCK_EX):
            for name in sorted(os.listdir(commands)):
                with suppress(OSError):
                    _collect(commands / name, kept)
            own = Path(tempfile.mkdtemp(prefix=f"{time.time_ns()}-", dir=commands))
            overlays = {}
            for cache in caches:
                name = hashlib.sha256(os.fsencode(cache)).hexdigest()[:16]
                overlay = overlays[cache] = Overlay(kept / name, own / name, own / f"{name}.work")
                overlay.kept.mkdir(parents=True, exist_ok=True)
                overlay.upper.mkdir()
                overlay.work.mkdir()
                rules = _below(str(cache), keeping or {})
                # Another run may be the one that folds these writes in.
                (own / f"{name}.rules").write_text(json.dumps(rules))
                _sift(str(overlay.kept), rules)
                depth = _INDEX_DEPTH if cache in self._compared else _MAX_DEPTH
                _drop_outdated(str(overlay.kept), str(cache), depth)
                self._compared.add(cache)
                for path in mounted_inside:
                    if path.is_relative_to(cache):
                        _clear_way(overlay.kept, cache, path)
                if not os.path.lexists(origin := kept / f"{name}.origin"):
                    origin.symlink_to(cache)
        return Overlays(own, overlays)


def _collect(command: Path, kept: Path) -> None:
    """Fold in and remove a command's folder. Raises `OSError` while the command runs."""
    names = [name for name in os.listdir(command) if "." not in name]
    # The kernel makes this folder when it mounts, and by then the lock has been taken.
    has_started = any(os.path.exists(command / f"{name}.work/work") for name in names)
    if not has_started and time.time() - command.stat().st_mtime < _NEVER_STARTED_S:
        return
    with _locked(command, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for name in names:
            with suppress(OSError, ValueError):
                theirs = os.readlink(kept / f"{name}.origin")
                _sift(f"{command}/{name}", json.loads((command / f"{name}.rules").read_text()))
                _fold(f"{command}/{name}", f"{kept}/{name}", theirs, _MAX_DEPTH)
        remove(str(command))


def _below(folder: str, rules: Mapping[str, bool], default: bool = True) -> dict[str, bool]:
    """The rules for a folder's content, by relative path. The empty one is for the rest."""
    prefix = f"{folder}/"
    inner = {path[len(prefix) :]: keeps for path, keeps in rules.items() if path.startswith(prefix)}
    return inner | {"": rules.get(folder, default)}


def _sift(layer: str, rules: Mapping[str, bool]) -> None:
    """Remove the writes that must not last. Raises `OSError` if one stays."""
    with _entered(layer) as folder:
        named = {path.partition("/")[0] for path, keeps in rules.items() if not keeps}
        for name in filter(None, named if rules[""] else os.listdir(folder)):
            path, inner = f"{folder}/{name}", _below(name, rules, rules[""])
            if all(inner.values()):
                continue
            if any(inner.values()) and _is_folder(path):
                _sift(path, inner)
                if not _shows_through(path):  # it would hide what the user has there
                    os.removexattr(path, _OPAQUE, follow_symlinks=False)
            else:
                remove(path)
                if os.path.lexists(path):
                    raise OSError(errno.ENOTEMPTY, "A cache cannot be cleared", name)


def _fold(upper: str, kept: str, theirs: str, depth: int) -> None:
    with _entered(upper) as source, _entered(kept) as target:
        for name in os.listdir(source):
            new, old = f"{source}/{name}", f"{target}/{name}"
            with suppress(OSError):  # it is a cache: what cannot be kept is fetched again
                if depth and _shows_through(new) and _is_folder(old):
                    _fold(new, old, f"{theirs}/{name}", depth - 1)
                else:
                    _replace(old, new, os.path.lexists(f"{theirs}/{name}"))


def _replace(old: str, new: str, covers_theirs: bool) -> None:
    mode = os.lstat(new).st_mode
    if stat.S_ISDIR(mode):
        with _entered(new) as folder:  # only a writable folder can be moved
            if os.path.lexists(old):
                os.setxattr(folder, _OPAQUE, b"y")
    if stat.S_ISCHR(mode) and not covers_theirs:  # the mark of a deletion, with nothing to hide
        remove(old)
        return
    if stat.S_ISDIR(mode) or _is_folder(old):
        remove(old)
    os.replace(new, old)


def _drop_outdated(kept: str, theirs: str, depth: int) -> None:
    """Let the user's own files show again, where they have changed since ours were written."""
    with suppress(OSError), _entered(kept) as folder:
        for name in os.listdir(folder):
            ours, other = f"{folder}/{name}", f"{theirs}/{name}"
            with suppress(OSError):
                status = os.lstat(other)
                if stat.S_ISDIR(status.st_mode) and _shows_through(ours):
                    if depth > 1:
                        _drop_outdated(ours, other, depth - 1)
                elif status.st_ctime_ns > os.lstat(ours).st_ctime_ns:
                    remove(ours)


def _clear_way(kept: Path, cache: Path, mount_point: Path) -> None:
    """Remove what a command once put where a mount now goes: a link would lead that astray."""
    for part in mount_point.relative_to(cache).parts:
        kept, cache = kept / part, cache / part
        if not (_is_folder(str(kept)) and cache.is_dir()):
            remove(str(kept))
            return


def remove(path: str) -> None:
    """Remove a file or a folder."""
    with suppress(OSError):
        if _is_folder(path):
            remove_tree(Path(path))
        else:
            os.unlink(path)


def _is_folder(path: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except FileNotFoundError:
        return False


def _shows_through(path: str) -> bool:
    """Whether this is a folder that adds to the one below it, rather than replacing it."""
    return _is_folder(path) and _OPAQUE not in os.listxattr(path, follow_symlinks=False)


@contextmanager
def _entered(path: str) -> Iterator[str]:
    """A path that stays on this folder whatever is renamed. The folder is made writable."""
    descriptor = os.open(path, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        folder, mode = f"/proc/self/fd/{descriptor}", os.fstat(descriptor).st_mode
        if mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(folder, mode | stat.S_IRWXU)
        yield folder
    finally:
        os.close(descriptor)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child between fork and exec has it open too
        os.close(descriptor)
