"""fs_search: lines that match a pattern."""

from functools import partial
from typing import Literal

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.results import PAGE_LINES, Result, valid_unicode, withheld
from harness_tools.search.excerpts import Excerpts
from harness_tools.search.globs import Glob
from harness_tools.search.hidden_files import HiddenFileCounter
from harness_tools.search.walk import Hit, Walk, in_time
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall

_NO_FILE = "\n[The glob selects no file. Write it relative to path, like *.{js,ts} or dir/.]"


class SearchArguments(Arguments):
    """The arguments of fs_search."""

    pattern: str = Field(max_length=10_000)
    """A ripgrep regular expression, unless literal is set."""
    path: str = "."
    glob: str | None = Field(None, max_length=1_000)
    literal: bool = False
    ignore_case: bool = False
    mode: Literal["lines", "paths", "count"] = "lines"
    context: int = Field(0, ge=0, le=50)
    limit: int = Field(200, ge=1)
    offset: int = Field(0, ge=0)


class FsSearch(ToolCall):
    """A call of fs_search."""

    def __init__(
        self, hidden_files: HiddenFileCounter, arguments: SearchArguments, context: Context
    ) -> None:
        self._hidden_files, self._arguments, self._context = hidden_files, arguments, context
        self._walk = Walk(context, arguments.path)
        self.actions = [self._walk.action]
        self._page = Page(arguments.offset, arguments.limit)

    async def apply(self) -> Result:
        walk, notes = self._walk, ""
        walk.check_start()
        glob = await walk.glob(self._arguments.glob)
        with in_time(self._context):
            if self._arguments.mode == "lines":
                await self._list_lines(glob)
            else:
                await self._list_files(glob)
            if not self._page.is_full:
                notes = walk.caveat
                notes = withheld(await self._hidden_files.count(self._context, walk, glob)) + notes
            if glob and not self._page.has_begun and not await walk.finds_any(glob):
                notes += _NO_FILE
        return Result(self._page.text(if_empty="No matches.") + notes)

    @property
    def _matching(self) -> list[str]:
        arguments = self._arguments
        if "\0" in arguments.pattern or valid_unicode(arguments.pattern) != arguments.pattern:
            raise ToolError("invalid", "The pattern holds NUL or broken Unicode. Take that out.")
        options = ["--crlf", f"--regexp={arguments.pattern}"]
        if arguments.literal:
            options.append("--fixed-strings")
        if arguments.ignore_case:
            options.append("--ignore-case")
        return options

    async def _list_files(self, glob: Glob | None) -> None:
        counts = self._arguments.mode == "count"

        def take(hit: Hit) -> bool:
            path, matches = hit
            line = f"{quoted(path)}:{matches}" if counts else quoted(path)
            return not self._context.may_read(path) or self._page.add(line)

        asked = "--count" if counts else "--files-with-matches"
        await self._walk.in_order([*self._matching, asked], glob, take)

    async def _list_lines(self, glob: Glob | None) -> None:
        """Fill the page with matching lines. It counts first, to read only this page's files."""
        offset, seen = self._arguments.offset, 0
        end = offset + min(self._arguments.limit, PAGE_LINES)
        paths: list[str] = []

        def take(hit: Hit) -> bool:
            nonlocal seen
            path, matches = hit
            if self._context.may_read(path):
                seen += matches
                if seen <= offset:
                    self._page.skip(matches)
                else:
                    paths.append(path)
            return seen <= end

        await self._walk.in_order([*self._matching, "--count"], glob, take)
        excerpts = Excerpts(self._page, self._arguments.context)
        await excerpts.read(self._context.workspace, self._matching, paths)


def fs_search() -> Tool[SearchArguments]:
    return Tool(
        "fs_search",
        "Search the text of files that git does not ignore. Returns path:line:text, "
        "200 results unless limit is set. glob is as in fs_find.",
        SearchArguments,
        partial(FsSearch, HiddenFileCounter()),
        [Category.READ],
    )
