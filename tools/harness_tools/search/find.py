"""fs_find: files by name."""

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.results import Result, withheld
from harness_tools.search.walk import Hit, Walk, in_time
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class FindArguments(Arguments):
    """The arguments of fs_find."""

    glob: str = Field(max_length=1_000)
    """Relative to path, like src/**/*.{js,ts}. With no slash it matches at any depth."""
    path: str = "."
    limit: int = Field(200, ge=1)
    offset: int = Field(0, ge=0)


class FsFind(ToolCall):
    """A call of fs_find."""

    def __init__(self, arguments: FindArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._walk = Walk(context, arguments.path)
        self.actions = [self._walk.action]
        self._page = Page(arguments.offset, arguments.limit)
        self._hidden = 0

    async def apply(self) -> Result:
        walk = self._walk
        walk.check_start()
        if not walk.is_folder:
            raise ToolError("invalid", f"{quoted(walk.start)} is a file. Give a folder as `path`.")
        with in_time(self._context):
            await walk.in_order(["--files"], await walk.glob(self._arguments.glob), self._take)
        notes = "" if self._page.is_full else withheld(self._hidden) + walk.caveat
        return Result(self._page.text(if_empty="No files match.") + notes)

    def _take(self, hit: Hit) -> bool:
        if self._context.may_read(hit[0]):
            return self._page.add(quoted(hit[0]))
        self._hidden += 1
        return True


FS_FIND = Tool(
    "fs_find",
    "Find files by glob, leaving out those that git ignores.",
    FindArguments,
    FsFind,
    [Category.READ],
)
