"""git_diff: uncommitted changes, or changes since a revision."""

import os

from pydantic import Field

from harness_policy import Category
from harness_tools.git.program import Git
from harness_tools.results import Result, page, withheld
from harness_tools.tool import Arguments, Call, Context, Tool


class DiffArguments(Arguments):
    staged: bool = False
    paths: list[str] = Field(default_factory=list)
    stat: bool = False
    offset: int = Field(0, ge=0)


class Diff(Call):
    def __init__(self, arguments: DiffArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._starts = [context.workspace.resolve(path) for path in arguments.paths or ["."]]
        self.actions = [context.action(Category.READ, s, surveys=True) for s in self._starts]

    async def apply(self) -> Result:
        git, arguments = Git(self._context.workspace.root), self._arguments
        diff = ["diff", "--relative", "--no-ext-diff", "--no-textconv", "--no-renames"]
        diff += ["--staged"] * arguments.staged
        names = await git.output(*diff, "--name-only", "-z", "--", *(s.path for s in self._starts))
        paths = os.fsdecode(names).split("\0")[:-1]
        shown = [path for path in paths if self._context.may_read(path)]
        output = (
            await git.output(*diff, *["--stat"] * arguments.stat, "--", *shown) if shown else b""
        )
        text = page(output.decode(errors="replace").splitlines(), arguments.offset)
        return Result((text or "No changes.") + withheld(len(paths) - len(shown)))


GIT_DIFF = Tool(
    "git_diff",
    "Show unstaged changes, or staged ones.",
    DiffArguments,
    Diff,
    [Category.READ],
)
