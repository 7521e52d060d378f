"""Every link and every repository in a tree, kept current."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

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

    Folders are full paths with a closing slash. `enters` is given a folder and a name in it.
    """

    def __init__(self, top: str, enters: Callable[[str, str], bool], watch: FolderWatch) -> None:
        self._enters, self._watch = enters, watch
        self._inodes: dict[str, Mapping[str, int]] = {top: {}}
        """For each folder, those in it."""
        self._links: dict[str, Mapping[str, str]] = {}
        self._repositories: set[str] = set()
        self._stale = {top}
        self._found = Found({}, frozenset())
        self._lock = threading.Lock()
        self._is_closed = False

    def glance(self) -> Found | None:
        """What `look` would return, if that can be told at once."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            if self._is_closed or self._stale or not self._watch.is_quick:
                return None
            self._stale = self._watch.changed(self._matters)
            return None if self._stale else self._found
        finally:
            self._lock.release()

    def look(self) -> Found:
        """The same object as last time, if no link or repository has changed. Blocks."""
        with self._lock:
            # The second round takes in the folders that the watch wants added again.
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

    def _matters(self, folder: str, name: str) -> bool:
        return (
            name == ".git" or name in self._links.get(folder, ()) or os.path.islink(folder + name)
        )

    def _update(self) -> None:
        pending = sorted(self._stale, reverse=True)  # outer folders first
        while pending:
            if self._is_closed:
                raise ValueError("The index of links is closed.")
            if (folder := pending.pop()) in self._inodes:
                pending += self._list(folder)
        links = {f + name: text for f, its in self._links.items() for name, text in its.items()}
        if (found := Found(links, frozenset(self._repositories))) != self._found:
            self._found = found
        self._stale = set()

    def _list(self, folder: str) -> list[str]:
        """Take in one folder. Returns the folders in it that are new."""
        inodes: dict[str, int] = {}
        links: dict[str, str] = {}
        self._repositories.discard(folder)
        self._watch.add(folder)
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name == ".git":
                        self._repositories.add(folder)
                    if entry.is_symlink():
                        with suppress(FileNotFoundError):
                            links[entry.name] = os.readlink(entry.path)
                    elif entry.is_dir() and self._enters(folder, entry.name):
                        inodes[f"{entry.path}/"] = entry.inode()
        except OSError:
            self._watch.add(folder, subscribe=False)  # only its stamp shows a change of mode
        earlier, self._inodes[folder] = self._inodes[folder], inodes
        if links:
            self._links[folder] = links
        else:
            self._links.pop(folder, None)
        self._forget([inner for inner, inode in earlier.items() if inodes.get(inner) != inode])
        new = [inner for inner in inodes if inner not in self._inodes]
        self._inodes.update((inner, {}) for inner in new)
        return new

    def _forget(self, folders: list[str]) -> None:
        for folder in folders:  # grows on the way
            folders += self._inodes.pop(folder, ())
            self._links.pop(folder, None)
            self._repositories.discard(folder)
            self._watch.discard(folder)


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
