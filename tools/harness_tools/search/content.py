"""fs_search: lines that match a pattern."""

from functools import partial
from typing import Literal

from pydantic import Field

from harness_policy import Category
from harness_tools.results import PAGE_LINES, Result, bounded, withheld
from harness_tools.search.excerpts import Excerpts
from harness_tools.search.globs import Glob
from harness_tools.search.hidden_files import HiddenFileCounter
from harness_tools.search.patterns import pattern_options
from harness_tools.search.ripgrep import Hit, LineBreakError
from harness_tools.search.shown import note_shown
from harness_tools.search.skipped import BINARY, TOO_LARGE, what_was_skipped
from harness_tools.search.tracked import FindTracked
from harness_tools.search.walk import Walk, in_time
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall

_NO_FILE = "\n[The glob selects no file. Write it relative to path, like *.{js,ts} or dir/.]"
_ACROSS_LINES = "\n[The pattern holds a line break, so it was matched across lines.]"


class SearchArguments(Arguments):
    """The arguments of fs_search."""

    pattern: str = Field(max_length=10_000)
    """A ripgrep regex, unless literal."""
    path: str = "."
    glob: str | None = Field(None, max_length=1_000)
    literal: bool = False
    ignore_case: bool = False
    multiline: bool = False
    ignored: bool = False
    mode: Literal["lines", "paths", "count"] = "lines"
    context: int = Field(0, ge=0, le=50)
    before: int | None = Field(None, ge=0, le=50)
    after: int | None = Field(None, ge=0, le=50)
    limit: int = Field(200, ge=1)
    offset: int = Field(0, ge=0)


class FsSearch(ToolCall):
    """A call of fs_search."""

    def __init__(
        self,
        hidden_files: HiddenFileCounter,
        find_tracked: FindTracked,
        arguments: SearchArguments,
        context: Context,
    ) -> None:
        self._hidden_files, self._arguments, self._context = hidden_files, arguments, context
        self._walk = Walk(
            context, find_tracked, arguments.path, arguments.glob, ignored=arguments.ignored
        )
        self.actions = [self._walk.action]
        self._page = Page(arguments.offset, arguments.limit)
        self._across_lines = arguments.multiline
        before, after = (
            arguments.context if lines is None else lines
            for lines in (arguments.before, arguments.after)
        )
        self._excerpts = Excerpts(self._page, before, after)

    async def apply(self) -> Result:
        walk, notes = self._walk, self._walk.detour
        walk.check_start()
        glob = await walk.glob()
        search = self._list_lines if self._arguments.mode == "lines" else self._list_files
        with in_time(self._context):
            try:
                await search(glob)
            except LineBreakError:
                self._across_lines = True
                await search(glob)
                notes += _ACROSS_LINES
            if not self._page.is_full:
                notes += await self._closing_notes(glob)
        text = self._page.text(if_empty="No matches.")
        if not walk.is_outside:
            await note_shown(self._context, self._excerpts.lines_in(bounded(text + notes)))
        return Result(text + notes)

    async def _closing_notes(self, glob: Glob | None) -> str:
        context, walk = self._context, self._walk
        notes = walk.caveat
        notes = withheld(await self._hidden_files.count(context, walk, glob)) + notes
        if not self._page.has_begun:
            if glob and not await walk.finds_any(glob):
                notes += _NO_FILE
            if not self._arguments.offset:
                unread = [BINARY, TOO_LARGE] if self._across_lines else [BINARY]
                notes += await what_was_skipped(context, walk, glob, unread)
        return notes

    @property
    def _matching(self) -> list[str]:
        arguments = self._arguments
        options = pattern_options(
            arguments.pattern, literal=arguments.literal, across_lines=self._across_lines
        )
        if arguments.multiline:
            options.append("--multiline-dotall")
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
                # Across lines, the count is of matches. It says only that there is a line.
                seen += 1 if self._across_lines else matches
                if seen <= offset and not self._across_lines:
                    self._page.skip(matches)
                else:
                    paths.append(path)
            return seen <= end

        await self._walk.in_order([*self._matching, "--count"], glob, take)
        root = self._context.workspace.root
        await self._excerpts.read(root, self._walk.workspace, self._matching, paths)


def fs_search(find_tracked: FindTracked) -> Tool[SearchArguments]:
    return Tool(
        "fs_search",
        "Find text in files, as path:line:text. You may edit those lines without fs_read. "
        "glob and ignored are as in fs_find.",
        SearchArguments,
        partial(FsSearch, HiddenFileCounter(), find_tracked),
        [Category.READ],
    )
