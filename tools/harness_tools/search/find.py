"""fs_find: files by name."""

from functools import partial

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.results import Result, withheld
from harness_tools.search.ripgrep import Hit
from harness_tools.search.skipped import what_was_skipped
from harness_tools.search.tracked import FindTracked
from harness_tools.search.walk import Walk, in_time
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class FindArguments(Arguments):
    """The arguments of fs_find."""

    glob: str = Field(max_length=1_000)
    """Like src/**/*.{js,ts}. With no slash it matches at any depth."""
    path: str = "."
    ignored: bool = False
    limit: int = Field(200, ge=1)
    offset: int = Field(0, ge=0)


class FsFind(ToolCall):
    """A call of fs_find."""

    def __init__(
        self, find_tracked: FindTracked, arguments: FindArguments, context: Context
    ) -> None:
        self._arguments, self._context = arguments, context
        self._walk = Walk(
            context, find_tracked, arguments.path, arguments.glob, ignored=arguments.ignored
        )
        self.actions = [self._walk.action]
        self._page = Page(arguments.offset, arguments.limit)
        self._hidden = 0

    async def apply(self) -> Result:
        walk = self._walk
        walk.check_start()
        if not walk.is_folder:
            raise ToolError("invalid", f"{quoted(walk.start)} is a file. Give a folder as `path`.")
        with in_time(self._context):
            glob = await walk.glob()
            await walk.in_order(["--files"], glob, self._take)
            notes = "" if self._page.is_full else withheld(self._hidden) + walk.caveat
            if not self._page.has_begun and not self._arguments.offset:
                notes += await what_was_skipped(self._context, walk, glob)
        return Result(self._page.text(if_empty="No files match.") + walk.detour + notes)

    def _take(self, hit: Hit) -> bool:
        if self._context.may_read(hit[0]):
            return self._page.add(quoted(hit[0]))
        self._hidden += 1
        return True


def fs_find(find_tracked: FindTracked) -> Tool[FindArguments]:
    return Tool(
        "fs_find",
        "Find files by name. Set ignored to include those that git ignores.",
        FindArguments,
        partial(FsFind, find_tracked),
        [Category.READ],
    )
