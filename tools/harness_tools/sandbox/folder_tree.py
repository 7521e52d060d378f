"""The folders of a large tree in little memory. A dict of full paths takes ten times as much."""

import sys
from array import array
from collections.abc import Iterator

TOP = 0
_NONE = -1


class FolderTree:
    """Numbers the folders below a top folder. The number of a removed one is used again."""

    def __init__(self, top: str) -> None:
        self._names: list[str | None] = [top.removesuffix("/")]
        self._inodes = array("Q", [0])
        self._parents, self._first_children, self._siblings = (array("i", [_NONE]) for _ in "abc")
        self._unused: list[int] = []

    def __contains__(self, folder: int) -> bool:
        return self._names[folder] is not None

    def path(self, folder: int) -> str:
        """The full path, with a closing slash."""
        names = [""]
        while folder != _NONE:
            names.append(self._names[folder] or "")
            folder = self._parents[folder]
        return "/".join(reversed(names))

    def update(self, folder: int, inodes: dict[str, int]) -> tuple[list[int], dict[str, int]]:
        """Give a folder these children. Returns all that are gone with it, and the new by name."""
        kept, gone = {}, []
        for child in self._children(folder):
            name = self._names[child] or ""
            if inodes.get(name) == self._inodes[child]:
                kept[name] = child
            else:
                gone.append(child)
        for removed in gone:  # grows on the way
            gone += self._children(removed)
            self._names[removed] = None
        new = {name: self._add(folder, name, inodes[name]) for name in inodes.keys() - kept.keys()}
        self._unused += gone  # only now, so that no number is both gone and new
        following = _NONE
        for child in (*kept.values(), *new.values()):
            self._siblings[child], following = following, child
        self._first_children[folder] = following
        return gone, new

    def _children(self, folder: int) -> Iterator[int]:
        child = self._first_children[folder]
        while child != _NONE:
            yield child
            child = self._siblings[child]

    def _add(self, parent: int, name: str, inode: int) -> int:
        if not self._unused:
            self._unused.append(len(self._names))
            self._names.append(None)
            for column in (self._inodes, self._parents, self._first_children, self._siblings):
                column.append(0)
        folder = self._unused.pop()
        self._names[folder], self._inodes[folder] = sys.intern(name), inode
        self._parents[folder], self._first_children[folder] = parent, _NONE
        return folder
