"""Which files need a closer look: those that git calls changed, or all where there is no git."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from harness_tools.commands.tracking.repository import Repository, Status
from harness_tools.errors import ToolError
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.inventory import UNENTERED, Tree
from harness_tools.workspace.ignores import Ignores


@dataclass(frozen=True)
class Survey:
    tree: Tree
    statuses: Mapping[str, Status]
    """By the folder of each repository, as in `Tree.listings`."""
    loose: Collection[str]
    """The paths that are not ignored, and of which no commit has the present content."""

    def status_of(self, path: str) -> Status | None:
        folders = [folder for folder in self.statuses if path.startswith(folder)]
        return self.statuses[max(folders, key=len)] if folders else None


class Surveyor:
    def __init__(self, root: Path, sandbox: Sandbox) -> None:
        self._root, self._sandbox = root, sandbox
        self._repositories: dict[str, Repository | None] = {}
        self._ignores = Ignores(root)

    async def survey(self, *, at_rest: bool) -> Survey:
        """Repositories are only discovered `at_rest`, when no command runs. Git runs outside the
        sandbox, so it must not be started in one whose configuration a command can still write."""
        statuses: dict[str, Status] = {}

        async def ask_git(folder: str) -> None:
            if at_rest and folder not in self._repositories:
                self._repositories[folder] = await Repository.at(self._root, folder)
            if repository := self._repositories.get(folder):
                with suppress(ToolError):  # the folder is then watched as if it had no git
                    statuses[folder] = await repository.status()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask_git, "")
            tree = await self._sandbox.look()
            if self._ignores.is_stale():
                self._ignores = Ignores(self._root)
            for folder in tree.nested_repositories:
                if not self._ignores.match(folder):
                    tasks.start_soon(ask_git, folder)
        loose = {
            path
            for status in statuses.values()
            for path in status.differing
            if UNENTERED.isdisjoint(path.split("/"))
        }
        for folder in ("", *tree.nested_repositories):
            if folder not in statuses and not self._ignores.match(folder):
                inner = tuple(other for other in statuses if len(other) > len(folder))
                loose |= await anyio.to_thread.run_sync(set, self._files(tree, folder, inner))
        return Survey(tree, statuses, loose)

    def _files(self, tree: Tree, start: str, left_out: tuple[str, ...]) -> Iterator[str]:
        for folder, listing in tree.listings.items():
            is_wanted = folder.startswith(start) and not folder.startswith(left_out)
            if is_wanted and not self._ignores.match(folder):
                paths = (folder + name for name in listing.files if name != ".git")
                yield from (path for path in paths if not self._ignores.match(path))
