"""The disk beyond the root, for tools that only read."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness_policy import Action, Category
from harness_tools.workspace.libraries import Libraries
from harness_tools.workspace.paths import Location, Workspace, require_shallow


class Outside(Workspace):
    """The whole disk, by full paths. As in the root, no link is followed after the decision."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(Path("/"))
        self._workspace = workspace

    def resolve(self, given: str, *, follow: bool = True) -> Location:
        return Location(self._workspace.follow(given)[0])

    @contextmanager
    def parent(self, path: str) -> Iterator[tuple[int, str]]:
        with super().parent(path.lstrip("/") or ".") as found:
            yield found


def reading_outside(workspace: Workspace, tool: str, given: str, *, surveys: bool) -> Action:
    """The action for a path that leaves the root. Nothing here fails on what is, or is not, there.

    A tool that `surveys` would look through the path, if it is a folder.
    """
    path, links = workspace.follow(given)
    require_shallow(os.path.dirname(path))
    written = "/" + os.path.normpath(os.path.join(workspace.root, given)).lstrip("/")
    alias, *others = (workspace.relative(name) or name for name in (written, *links))
    libraries = Libraries(workspace.root)
    is_folder = libraries.is_too_wide(path) or _is_folder(path)
    return Action(
        Category.OUTSIDE,
        tool,
        path,
        None if alias == path else alias,
        surveys=surveys and is_folder,
        links=tuple(others),
        folder=libraries.holding(path if is_folder else os.path.dirname(path)),
    )


def _is_folder(path: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError:
        return False
