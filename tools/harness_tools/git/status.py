"""git_status: the branch, and what differs from it."""

import os

from harness_policy import Category
from harness_tools.git.program import Git
from harness_tools.results import Result, withheld
from harness_tools.tool import Arguments, Call, Context, Tool
from harness_tools.workspace import Location


class StatusArguments(Arguments):
    pass


class Status(Call):
    def __init__(self, arguments: StatusArguments, context: Context) -> None:
        self._context = context
        self.actions = [context.action(Category.READ, Location("."), surveys=True)]

    async def apply(self) -> Result:
        git = Git(self._context.workspace.root)
        output = await git.output("status", "--porcelain", "-bz", "--no-renames", "--", ".")
        branch, *entries = os.fsdecode(output).split("\0")[:-1]
        shown = [entry for entry in entries if self._context.may_read(entry[3:])]
        return Result("\n".join([branch, *shown]) + withheld(len(entries) - len(shown)))


GIT_STATUS = Tool(
    "git_status",
    "Show the branch, and the staged, unstaged and untracked files.",
    StatusArguments,
    Status,
    [Category.READ],
)
