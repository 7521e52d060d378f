"""Which files need a closer look: those that git calls changed, or all where there is no git."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from harness_tools.commands.tracking.repository import RepositoryStatus, TrackedRepository
from harness_tools.errors import ToolError
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.inventory import UNENTERED, Tree
from harness_tools.workspace.ignores import Ignores


@dataclass(frozen=True)
class Scan:
    """The names in the workspace at one moment, and which files git could not restore."""

    tree: Tree
    statuses: Mapping[str, RepositoryStatus]
    """By the folder of each repository, as in `Tree.listings`."""
    loose: Collection[str]
    """The paths that are not ignored and whose current content is not committed."""

    def status_of(self, path: str) -> RepositoryStatus | None:
        folders = [folder for folder in self.statuses if path.startswith(folder)]
        return self.statuses[max(folders, key=len)] if folders else None


class Scanner:
    """Scans one workspace repeatedly, remembering its repositories and ignore rules."""

    def __init__(self, root: Path, sandbox: Sandbox) -> None:
        self._root, self._sandbox = root, sandbox
        self._repositories: dict[str, TrackedRepository | None] = {}
        self._ignores = Ignores(root)

    async def scan(self, *, idle: bool) -> Scan:
        """Scan the workspace. New repositories are only looked for when `idle`.

        That means that no command is running. Git runs outside the sandbox, so it must not start in
        a repository whose configuration a command can still write.
        """
        statuses: dict[str, RepositoryStatus] = {}

        async def ask_git(folder: str) -> None:
            if idle and folder not in self._repositories:
                self._repositories[folder] = await TrackedRepository.at(self._root, folder)
            if repository := self._repositories.get(folder):
                with suppress(ToolError):  # the folder is then watched as if it had no git
                    statuses[folder] = await repository.status()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask_git, "")
            tree = await self._sandbox.look()
            is_small = len(tree.listings) <= FEW_ITEMS
            for folder in await offload(self._nested_repositories, tree, unless=is_small):
                tasks.start_soon(ask_git, folder)
        return Scan(tree, statuses, await anyio.to_thread.run_sync(self._loose, tree, statuses))

    def _nested_repositories(self, tree: Tree) -> list[str]:
        if self._ignores.is_stale():
            self._ignores = Ignores(self._root)
        return [folder for folder in tree.nested_repositories if not self._ignores.match(folder)]

    def _loose(self, tree: Tree, statuses: Mapping[str, RepositoryStatus]) -> set[str]:
        loose = {
            path
            for status in statuses.values()
            for path in status.differing
            if UNENTERED.isdisjoint(path.split("/"))
        }
        for folder in ("", *tree.nested_repositories):
            if folder not in statuses and not self._ignores.match(folder):
                inner = tuple(other for other in statuses if len(other) > len(folder))
                loose.update(self._files(tree, folder, inner))
        return loose

    def _files(self, tree: Tree, start: str, left_out: tuple[str, ...]) -> Iterator[str]:
        for folder, listing in tree.listings.items():
            is_wanted = folder.startswith(start) and not folder.startswith(left_out)
            if is_wanted and not self._ignores.match(folder):
                paths = (folder + name for name in listing.files if name != ".git")
                yield from (path for path in paths if not self._ignores.match(path))
