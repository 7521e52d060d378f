"""fs_search: lines that match a pattern, by ripgrep."""

import os

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.process import run_program
from harness_tools.results import Result, page, withheld
from harness_tools.search.ripgrep import find_ripgrep
from harness_tools.tool import Arguments, Call, Context, Tool


class SearchArguments(Arguments):
    pattern: str
    """A regular expression, unless `literal` is set."""
    path: str = "."
    glob: str | None = None
    literal: bool = False
    ignore_case: bool = False
    limit: int = Field(200, ge=1)
    offset: int = Field(0, ge=0)


class Search(Call):
    def __init__(self, arguments: SearchArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._start = context.workspace.resolve(arguments.path)
        self.actions = [context.action(Category.READ, self._start, surveys=True)]

    async def apply(self) -> Result:
        arguments, root = self._arguments, self._context.workspace.root
        argv = [find_ripgrep(root), "--no-config", "--hidden", "--no-require-git", "-0nH"]
        argv += ["--fixed-strings"] * arguments.literal + ["--ignore-case"] * arguments.ignore_case
        argv += [f"--glob={arguments.glob}"] if arguments.glob else []
        argv += ["--glob=!.git", f"--regexp={arguments.pattern}", "--", f"./{self._start.path}"]
        done = await run_program(argv, cwd=root, env={})
        if done.code > 1 and not done.stdout:
            raise ToolError("invalid", done.stderr.decode(errors="replace"))
        shown, hidden = [], set()
        for record in done.stdout.split(b"\n")[:-1]:
            name, _, line = record.partition(b"\0")
            path = os.path.normpath(os.fsdecode(name))
            if self._context.may_read(path):
                shown.append(f"{path}:{line.decode(errors='replace')}")
            else:
                hidden.add(path)
        found = page(shown, arguments.offset, arguments.limit) or "No matches."
        return Result(found + withheld(len(hidden)))


FS_SEARCH = Tool(
    "fs_search",
    "Search the content of files that git does not ignore. Returns path:line:text.",
    SearchArguments,
    Search,
    [Category.READ],
)
