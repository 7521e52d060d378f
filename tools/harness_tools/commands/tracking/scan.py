"""Looks at the workspace: one `stat` for each file tells what changed, whatever git is told."""

import os
import re
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from harness_tools.commands.tracking import limits
from harness_tools.commands.tracking.repository import GitIndex, TrackedRepository
from harness_tools.commands.tracking.snapshot import (
    CLOCK_TICK_NS,
    UNREADABLE,
    Role,
    Snapshot,
    Stamp,
    changed_ns,
    enclosing,
    is_folder,
    stamp_of,
)
from harness_tools.errors import ToolError
from harness_tools.process.tasks import background_tasks
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.inventory import SETTLING_NS, UNENTERED, Listing, Tree
from harness_tools.sandbox.marks import BUILD_OUTPUT
from harness_tools.workspace.ignores import Ignores
from harness_tools.workspace.staging import is_staged

# Programs that have nothing to do with a command rewrite these all the time.
_EDITOR_FILE = re.compile(r"(?:\.sw[a-p]|~|\.DS_Store|\.pyc)$")
_MAX_TRIES = 3


@dataclass(frozen=True)
class Scan:
    """The stamps in the workspace, and which files git could not give back."""

    tree: Tree
    stamps: Mapping[str, Stamp]
    unwatched: Mapping[str, int]
    heads: Mapping[str, str | None]
    loose: Mapping[str, Role] | None
    """None if nothing has changed since the last snapshot, whose answer still holds."""
    taken_ns: int


@dataclass(frozen=True)
class _WatchList:
    """The paths to look at, for as long as the tree, the indexes and the ignore rules last."""

    basis: Sequence[object]
    paths: Sequence[str]
    unwatched: Mapping[str, int]


class Scanner:
    """Scans one workspace repeatedly, remembering its repositories and ignore rules."""

    def __init__(self, root: Path, sandbox: Sandbox) -> None:
        self._root, self._sandbox = root, sandbox
        self.repositories: dict[str, TrackedRepository | None] = {}
        self.ignores = Ignores(root)
        self._watched = _WatchList((), (), {})

    async def scan(self, last: Snapshot, *, idle: bool) -> Scan:
        """Scan the workspace. New repositories are only looked for when no command is running.

        Git runs outside the sandbox, so it must not start in a repository whose configuration a
        command can still write.
        """
        for _ in range(_MAX_TRIES):
            scan = await self._scan(last, idle)
            # A pull or a commit in the middle of a scan would mix two states.
            if scan.loose is None or await self._are_current(scan.heads):
                break
        return scan

    async def _are_current(self, heads: Mapping[str, str | None]) -> bool:
        with suppress(ToolError, OSError):
            for folder, head in heads.items():
                if (repository := self.repositories[folder]) and await repository.head() != head:
                    return False
        return True

    async def _scan(self, last: Snapshot, idle: bool) -> Scan:
        heads: dict[str, str | None] = {}
        indexes: dict[str, GitIndex] = {}
        differing: dict[str, set[str]] = {}

        async def read_index(folder: str) -> None:
            if idle and folder not in self.repositories:
                self.repositories[folder] = await TrackedRepository.at(self._root, folder)
            if repository := self.repositories.get(folder):
                with suppress(ToolError, OSError):  # the folder is then watched as if it had no git
                    heads[folder], indexes[folder] = (
                        await repository.head(),
                        await repository.index(),
                    )

        async def read_status(folder: str) -> None:
            with suppress(ToolError, OSError):
                if repository := self.repositories[folder]:
                    differing[folder] = await repository.differing()

        taken_ns = time.time_ns()
        async with background_tasks() as tasks:
            at_root = tasks.start_soon(read_index, "")
            tree = await self._sandbox.look()
            for folder in await anyio.to_thread.run_sync(self._nested_repositories, tree):
                await read_index(folder)
            await at_root
        stamps, is_same = await anyio.to_thread.run_sync(self._stamps, tree, indexes, last)
        unwatched = self._watched.unwatched
        if is_same and heads == last.heads:
            return Scan(tree, last.stamps, unwatched, heads, None, taken_ns)
        async with anyio.create_task_group() as tasks:
            for folder in heads:
                tasks.start_soon(read_status, folder)
        loose = await anyio.to_thread.run_sync(self._loose, tree, stamps, indexes, differing)
        return Scan(tree, stamps, unwatched, heads, loose, taken_ns)

    def role_by_rules(self, path: str) -> Role:
        """A path's role by the .gitignore files alone. A folder ends in `/`."""
        return _ignored_role(path) if self.ignores.match(path) else Role.SOURCE

    def _nested_repositories(self, tree: Tree) -> list[str]:
        if self.ignores.is_stale():
            self.ignores = Ignores(self._root)
        return [folder for folder in tree.nested_repositories if not self.ignores.match(folder)]

    def _stamps(
        self, tree: Tree, indexes: Mapping[str, GitIndex], last: Snapshot
    ) -> tuple[dict[str, Stamp], bool]:
        """Each watched path's stamp, and whether all is as in the `last` snapshot."""
        basis = [tree, self.ignores, *(indexes[folder] for folder in sorted(indexes))]
        if basis != self._watched.basis:
            self._watched = self._watch_list(basis, tree, indexes.values())
        stamps: dict[str, Stamp] = {}
        root = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for path in self._watched.paths:
                try:
                    if stamp := stamp_of(os.lstat(path, dir_fd=root)):
                        stamps[path] = stamp
                except (FileNotFoundError, NotADirectoryError):
                    pass
                except OSError:  # it may well be there, so it must not count as deleted
                    folder = path[: path.rfind("/") + 1]
                    unwatched = {**self._watched.unwatched, folder: UNREADABLE}
                    self._watched = _WatchList((), self._watched.paths, unwatched)
        finally:
            os.close(root)
        if is_same := stamps == last.stamps and self._watched.unwatched == last.unwatched:
            return stamps, is_same
        _wait_for_next_tick(max(map(changed_ns, stamps.values()), default=0))
        return stamps, False

    def _watch_list(
        self, basis: Sequence[object], tree: Tree, indexes: Collection[GitIndex]
    ) -> _WatchList:
        sizes = Counter({folder: len(listing.files) for folder, listing in tree.listings.items()})
        for folder in reversed(list(tree.listings)[1:]):
            sizes[folder[: folder.rfind("/", 0, -1) + 1]] += sizes[folder]
        paths: list[str] = []
        unwatched: dict[str, int] = {}
        for folder, listing in tree.listings.items():
            if enclosing(folder, unwatched) is not None:
                # What git tracks is the project's, wherever it lies.
                inside = (folder + name for name in listing.files)
                paths += [p for p in inside if any(p in index.tracked for index in indexes)]
                continue
            paths += [folder + n for n in listing.files if n != ".git" and not is_staged(n)]
            for name in listing.folders:
                inner = tree.listings.get(f"{folder}{name}/")
                if name in UNENTERED or inner is None:
                    unwatched[f"{folder}{name}/"] = 0
                elif not inner.readable:
                    unwatched[f"{folder}{name}/"] = UNREADABLE
                elif self._is_passed_over(f"{folder}{name}/", sizes[f"{folder}{name}/"], inner):
                    unwatched[f"{folder}{name}/"] = sizes[f"{folder}{name}/"]
                else:
                    paths.append(folder + name)
        if not tree.listings[""].readable:
            unwatched[""] = UNREADABLE
        return _WatchList(basis, paths, unwatched)

    def _is_passed_over(self, folder: str, size: int, listing: Listing) -> bool:
        """Whether all of a folder is ignored, and it is output, very large, or another checkout."""
        if not (
            ".git" in listing.marked
            or size > limits.MAX_IGNORED_FILES
            or BUILD_OUTPUT.search(folder)
        ):
            return False
        # Also by `build/*`, or from inside as caches do, unless a `!` makes an exception.
        names = [*listing.files, *(f"{name}/" for name in listing.folders)]
        return self.ignores.match(folder) or all(
            self.ignores.match(folder + name) for name in names or ["anything"]
        )

    def _loose(
        self,
        tree: Tree,
        stamps: Mapping[str, Stamp],
        indexes: Mapping[str, GitIndex],
        differing: Mapping[str, Collection[str]],
    ) -> dict[str, Role]:
        loose, repositories = {}, {"", *tree.nested_repositories}
        for path, stamp in stamps.items():
            if is_folder(stamp):
                continue
            folder = enclosing(path, repositories) or "" if len(repositories) > 1 else ""
            if folder not in differing:
                loose[path] = self.role_by_rules(path)
            elif path in differing[folder] or path in indexes[folder].overlooked:
                loose[path] = Role.SOURCE
            elif path not in indexes[folder].tracked:
                loose[path] = _ignored_role(path)
        return loose


def _ignored_role(path: str) -> Role:
    return Role.OUTPUT if BUILD_OUTPUT.search(path) or _EDITOR_FILE.search(path) else Role.IGNORED


def _wait_for_next_tick(latest_ns: int) -> None:
    """Wait until another change to the newest file would show in its stamp."""
    tick_ns = CLOCK_TICK_NS if latest_ns % 1_000_000_000 else SETTLING_NS
    time.sleep(min(max(latest_ns + tick_ns - time.time_ns(), 0), tick_ns) / 1e9)
