"""The `/tmp` that a run's commands share: a folder of the bridge's, shown at that place."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness_tools.process.spawning import is_executable
from harness_tools.sandbox.view import Access, View

_TMP = Path("/tmp")


class RunTmp:
    """Puts one folder at `/tmp` in the views of a run's commands.

    A view may also show things below `/tmp`, such as the root. A command that could put a link
    where their mount points go would steer the mounts of the next command. So each such name at
    the top of `/tmp` is pinned: a mount point for every running command, which none can replace.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._pins: set[str] = set()
        self._users: set[object] = set()

    def find(self, path: str) -> str | None:
        """Where a program that commands see in their `/tmp` really is, if there is one."""
        if not path.startswith(f"{_TMP}/") or ".." in path.split("/"):
            return None
        ours = self._folder / Path(path).relative_to(_TMP)
        # Where a link leads can be told only inside.
        return str(ours) if os.path.islink(ours) or is_executable(str(ours)) else None

    @contextmanager
    def using(self) -> Iterator[Callable[[View], View]]:
        """Gives what changes one command's view. The block must last as long as the command."""
        user = object()
        try:
            yield lambda view: self._put_into(view, user)
        finally:
            self._users.discard(user)

    def _put_into(self, view: View, user: object) -> View:
        """The view with the run's `/tmp`. Where that is not safe, the command keeps its own."""
        if view.places.get(_TMP) is not Access.SCRATCH:
            return view
        inside = f"{_TMP}/"
        needed = {place.parts[2] for place in view.places if str(place).startswith(inside)}
        with self._lock:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._folder.chmod(0o700)  # a command may have locked it
            if not self._users:
                self._pins = {name for name in needed if self._make_mount_point(name)}
            if not needed <= self._pins:
                return view
            self._users.add(user)
            pins = self._pins
        places, sources = {**view.places, _TMP: Access.WRITABLE}, {_TMP: self._folder}
        for name in pins:
            place = _TMP / name
            if name not in needed:
                places[place], sources[place] = Access.WRITABLE, self._folder / name
            elif places.setdefault(place, Access.SCRATCH) is Access.WRITABLE:
                sources[place] = place  # or it would count as part of the folder around it
        return replace(view, places=places, sources=sources | dict(view.sources))

    def _make_mount_point(self, name: str) -> bool:
        point, is_folder = self._folder / name, os.path.isdir(_TMP / name)
        if not os.path.lexists(point):
            with suppress(OSError):
                point.mkdir() if is_folder else point.touch()
        return not point.is_symlink() and (point.is_dir() if is_folder else point.is_file())
