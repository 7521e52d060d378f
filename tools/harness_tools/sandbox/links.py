"""Every link and every repository in a tree, kept current."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from harness_tools.sandbox.folder_tree import TOP, FolderTree
from harness_tools.sandbox.folder_watch import FolderWatch

_MAX_LINKS = 40


@dataclass(frozen=True)
class Found:
    """What a tree held at one moment, by full paths."""

    links: Mapping[str, str]
    """Each link with its text."""
    repositories: frozenset[str]
    """The folders that hold a `.git`, each with its closing slash."""


class LinkIndex:
    """Finds the links under `top`, and lists again only the folders that have changed.

    `enters` is given a folder's full path, with a closing slash, and a name in it.
    """

    def __init__(self, top: str, enters: Callable[[str, str], bool], watch: FolderWatch) -> None:
        self._enters, self._watch = enters, watch
        self._folders = FolderTree(top)
        self._links: dict[int, Mapping[str, str]] = {}
        """The links of each folder that has any, by their full paths."""
        self._repositories: dict[int, str] = {}
        self._stale = {TOP}
        self._found = Found({}, frozenset())
        self._lock = threading.Lock()
        self._is_closed = False

    def glance(self) -> Found | None:
        """What `look` would return, if that can be told at once."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            if self._is_closed or self._stale:
                return None
            if self._watch.is_silent:
                return self._found
            if not self._watch.is_quick:
                return None
            self._stale = self._watch.changed(self._matters)
            return None if self._stale else self._found
        finally:
            self._lock.release()

    def look(self) -> Found:
        """The same object as last time, if no link or repository has changed. Blocks."""
        with self._lock:
            # The second round takes in what changed during the first, which can be long.
            for _ in range(2):
                self._stale |= self._watch.changed(self._matters)
                if not self._stale:
                    break
                self._update()
            return self._found

    def close(self) -> None:
        """Blocks, but ends a walk that is under way."""
        self._is_closed = True
        with self._lock:
            self._watch.close()

    def _matters(self, folder: int, name: str) -> bool:
        path = self._folders.path(folder) + name
        return name == ".git" or path in self._links.get(folder, ()) or os.path.islink(path)

    def _update(self) -> None:
        stale = [(self._folders.path(f), f) for f in self._stale if f in self._folders]
        for path, folder in sorted(stale):  # outer folders first
            # It may have gone with an outer one, and its number may be another's by now.
            if folder in self._folders and self._folders.path(folder) == path:
                pending = [(path, folder)]
                while pending:
                    if self._is_closed:
                        raise ValueError("The index of links is closed.")
                    pending += self._list(*pending.pop())
        links = {path: text for its in self._links.values() for path, text in its.items()}
        if (found := Found(links, frozenset(self._repositories.values()))) != self._found:
            self._found = found
        self._stale = set()

    def _list(self, path: str, folder: int) -> list[tuple[str, int]]:
        """Take in one folder. Returns the folders in it that are new."""
        inodes: dict[str, int] = {}
        links: dict[str, str] = {}
        self._repositories.pop(folder, None)
        self._watch.add(folder, path)
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if entry.name == ".git":
                        self._repositories[folder] = path
                    if entry.is_symlink():
                        with suppress(FileNotFoundError):
                            links[entry.path] = os.readlink(entry.path)
                    elif entry.is_dir() and self._enters(path, entry.name):
                        inodes[entry.name] = entry.inode()
        except OSError:
            self._watch.add(folder, path, subscribe=False)  # only its stamp shows a change of mode
        if links:
            self._links[folder] = links
        else:
            self._links.pop(folder, None)
        gone, new = self._folders.update(folder, inodes)
        for removed in gone:
            self._links.pop(removed, None)
            self._repositories.pop(removed, None)
            self._watch.discard(removed)
        return [(f"{path}{name}/", inner) for name, inner in new.items()]


def route(path: str) -> Iterator[str]:
    """What a full path stands for at each link on its way, and at its end, which may not exist."""
    real, pending, links = "", path.split("/")[::-1], 0
    while pending:
        name = pending.pop()
        if name == "..":
            real = real.rpartition("/")[0]
        elif name not in ("", "."):
            try:
                text = os.readlink(f"{real}/{name}")
            except OSError:
                real = f"{real}/{name}"
                continue
            if ".." not in pending:
                yield os.path.normpath("/".join([real, name, *pending[::-1]]))
            if (links := links + 1) > _MAX_LINKS:
                return
            pending += text.split("/")[::-1]
            real = "" if text.startswith("/") else real
    yield real or "/"
