"""Where the path of a tool that only reads leads: into the root, or beyond it."""

import os
import stat
from typing import NamedTuple

from harness_policy import Action, Category
from harness_tools.errors import ToolError
from harness_tools.workspace.paths import Workspace


class Source(NamedTuple):
    """A resolved path, the action of reading it, and the way to open it once that is allowed."""

    workspace: Workspace
    path: str
    """Relative to the root, or else a full path."""
    action: Action

    @property
    def is_outside(self) -> bool:
        return self.action.category is Category.OUTSIDE


def locate(workspace: Workspace, tool: str, given: str, *, surveys: bool = False) -> Source:
    """Resolve a path to read. A tool that `surveys` looks through it, if it is a folder."""
    if given.startswith("~/"):
        given = os.path.expanduser("~") + given[1:]
    try:
        found = workspace.resolve(given)
    except ToolError as error:
        if error.code != "outside_root":
            raise
        from harness_tools.workspace.outside import Outside, reading_outside

        action = reading_outside(workspace, tool, given, surveys=surveys)
        assert action.path is not None
        return Source(Outside(workspace), action.path, action)
    status = workspace.status(found.path) if surveys else None
    is_folder = status is not None and stat.S_ISDIR(status.st_mode)
    action = Action(Category.READ, tool, found.path, found.alias, surveys=is_folder)
    return Source(workspace, found.path, action)
