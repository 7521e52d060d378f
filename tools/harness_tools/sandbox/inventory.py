"""The names in the workspace and their marks, kept current at one `stat` for each folder."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness_policy.targets import NO_TARGETS, Targets
from harness_tools.sandbox.marks import Mark, Marker
from harness_tools.workspace.paths import is_out_of_reach

# Large, and not the user's own work. Known by name, since a command could fake a marker file.
UNENTERED = frozenset(
    {".git", "node_modules", ".venv", "site-packages", "__pycache__", ".tox", ".nox", ".mypy_cache"}
)
# A path that changed this recently may change again and keep the same timestamp.
SETTLING_NS = 2_000_000_000


@dataclass(frozen=True, slots=True)
class Listing:
    """The entries of one folder, with their marks. A link counts as a file."""

    files: Mapping[str, Mark]
    folders: Mapping[str, Mark]
    links: Mapping[str, str]
    marked: Mapping[str, Mark] = field(compare=False)
    """The files and folders that have a mark."""
    readable: bool = True


_UNREADABLE = Listing({}, {}, {}, {}, readable=False)


@dataclass(frozen=True, eq=False)
class Tree:
    """The workspace at one moment."""

    listings: Mapping[str, Listing]
    """By the folder's path with its closing slash, outer ones first. The root's is empty."""
    unlisted: Mapping[str, Mark] = field(default_factory=dict)
    """The paths to which guarded names lead, in folders that are not entered or above the root."""

    def kind(self, path: str) -> str | None:
        folder, slash, name = path.rpartition("/")
        listing = self.listings.get(folder + slash)
        if listing is None:
            return None
        return "file" if name in listing.files else "folder" if name in listing.folders else None

    @cached_property
    def unreadable(self) -> frozenset[str]:
        return frozenset(f for f, listing in self.listings.items() if not listing.readable)

    @cached_property
    def nested_repositories(self) -> Sequence[str]:
        return [f for f, listing in self.listings.items() if f and ".git" in listing.marked]

    @cached_property
    def guarded(self) -> Mapping[str, str | None]:
        """The outermost guarded paths, each with its target if it is a link.

        A path that was there before a link or a setting came to guard it is left out, and is only
        read-only. So what is new here is new on the disk.
        """
        found: dict[str, str | None] = {}
        for folder, listing in self.listings.items():
            for name, mark in listing.marked.items():
                if Mark.GUARDED in mark and not any(folder.startswith(f"{p}/") for p in found):
                    found[folder + name] = listing.links.get(name)
        return found


class Inventory:
    """Keeps a workspace's `Tree` current, listing again only the folders that have changed."""

    def __init__(self, root: Path, marker: Marker) -> None:
        self._root, self._prefix, self._marker = root, f"{root}/", marker
        self._tree = Tree({})
        self._stamps: dict[str, int | None] = {"": None}
        self._lock = threading.Lock()

    def look(self, targets: Targets = NO_TARGETS) -> Tree:
        """The tree as it is now: the same object as last time, if no name has changed. Blocks."""
        with self._lock:
            stale = {f for f, stamp in self._stamps.items() if self._stamp(f) != (stamp or -1)}
            earlier, self._marker.targets = self._marker.targets, targets
            remarked: set[str] = set()
            if targets is not earlier:
                folders = {folder: folder[:-1] or "." for folder in self._stamps}
                remarked = {
                    f for f, p in folders.items() if targets.concerns(p) or earlier.concerns(p)
                }
            if stale or targets is not earlier:
                self._update(stale | remarked, remarked)
            return self._tree

    def _update(self, stale: set[str], remarked: set[str]) -> None:
        known, settled = self._tree.listings, time.time_ns() - SETTLING_NS
        listings: dict[str, Listing] = {}
        stamps: dict[str, int | None] = {}
        changed, pending = False, [""]
        while pending:
            folder = pending.pop()
            listing = known.get(folder)
            if listing is None or folder in stale:
                stamp = self._stamp(folder)
                stamps[folder] = stamp if stamp < settled else None
                earlier = listing
                listing = self._list(folder, earlier or _UNREADABLE, remark=folder in remarked)
                changed = changed or listing != earlier
            else:
                stamps[folder] = self._stamps[folder]
            listings[folder] = listing
            pending += [f"{folder}{name}/" for name in listing.folders if name not in UNENTERED]
        self._stamps = stamps
        targets = self._marker.targets
        unlisted = {
            path: self._marker.mark(path, is_folder=False)
            for path in (*targets.secrets.covered, *targets.self_running.covered)
            if path[: path.rfind("/") + 1] not in listings
        }
        if changed or unlisted != self._tree.unlisted:
            self._tree = Tree(listings, unlisted)

    def _stamp(self, folder: str) -> int:
        """The time of the last change, which unlike the modification time cannot be set."""
        try:
            return os.stat(self._prefix + folder).st_ctime_ns
        except OSError:
            return 0

    def _list(self, folder: str, earlier: Listing, *, remark: bool) -> Listing:
        if is_out_of_reach(self._root, folder):
            return _UNREADABLE
        files: dict[str, Mark] = {}
        folders: dict[str, Mark] = {}
        links: dict[str, str] = {}
        try:
            with os.scandir(f"{self._prefix}{folder}.") as entries:
                for entry in entries:
                    name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
                    if is_link := entry.is_symlink():
                        links[name] = os.readlink(entry.path)
                    mark = (earlier.folders if is_folder else earlier.files).get(name)
                    if mark is None or links.get(name) != earlier.links.get(name):
                        mark = self._marker.mark(
                            folder + name, is_folder=is_folder, is_link=is_link
                        )
                    elif remark:
                        now = self._marker.mark(folder + name, is_folder=is_folder, is_link=is_link)
                        is_late = Mark.GUARDED in now and Mark.GUARDED not in mark
                        mark = now & ~Mark.GUARDED | Mark.READ_ONLY if is_late else now
                    (folders if is_folder else files)[name] = mark
        except OSError:
            return _UNREADABLE
        marked = {name: mark for name, mark in (files | folders).items() if mark is not Mark.NONE}
        return Listing(files, folders, links, marked)
