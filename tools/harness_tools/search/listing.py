"""fs_list: what a folder holds."""

import os
import stat
from collections.abc import Iterator
from functools import partial

import anyio
from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.results import Result, count, withheld
from harness_tools.search.folders import entries, files_below
from harness_tools.search.tracked import FindTracked
from harness_tools.search.walk import Walk, in_time
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall
from harness_tools.workspace.paths import MAX_DEPTH, file_error, require_shallow


class ListArguments(Arguments):
    """The arguments of fs_list."""

    path: str = "."
    depth: int = Field(1, ge=1, le=20)
    offset: int = Field(0, ge=0)


class FsList(ToolCall):
    """A call of fs_list."""

    def __init__(
        self, find_tracked: FindTracked, arguments: ListArguments, context: Context
    ) -> None:
        self._arguments, self._context = arguments, context
        self._walk = Walk(context, find_tracked, arguments.path)
        self.actions = [self._walk.action]
        self._page = Page(arguments.offset)
        self._hidden = 0
        self._unignored: set[str] = set()
        """The folders that hold, at any depth, a file that git does not ignore."""

    async def apply(self) -> Result:
        walk, depth = self._walk, self._arguments.depth
        walk.check_start()
        if not walk.is_folder:
            raise ToolError("invalid", f"{quoted(walk.start)} is a file. Read it with fs_read.")
        require_shallow(walk.start)
        with in_time(self._context):
            if depth > 1:
                await walk.each_file(self._note_folders)
            try:
                lines = self._lines(walk.start, depth)
                await anyio.to_thread.run_sync(all, map(self._page.add, lines))
            except OSError as error:
                raise file_error(walk.start, error) from None
        notes = "" if self._page.is_full else withheld(self._hidden)
        return Result(self._page.text(if_empty="Nothing to list.") + notes)

    def _note_folders(self, path: str) -> None:
        folder = path
        while (folder := folder.rpartition("/")[0]) and folder not in self._unignored:
            self._unignored.add(folder)

    def _lines(self, folder: str, depth: int) -> Iterator[str]:
        workspace, may_read = self._walk.workspace, self._context.may_read
        for path, status in entries(workspace, folder):
            if not stat.S_ISDIR(status.st_mode):
                if may_read(path) and (line := self._describe(path, status)):
                    yield line
                else:
                    self._hidden += 1
            # A policy may allow `src/lib/` and say nothing of `src`, which leads there.
            elif not may_read(path) and not any(map(may_read, files_below(workspace, path))):
                self._hidden += 1
            elif depth == 1:
                yield quoted(f"{path}/")
            elif path.count("/") >= MAX_DEPTH:
                yield f"{quoted(f'{path}/')} (nested over {MAX_DEPTH} deep)"
            elif path not in self._unignored and any(files_below(workspace, path)):
                yield f"{quoted(f'{path}/')} (ignored)"
            else:
                yield quoted(f"{path}/")
                try:
                    yield from self._lines(path, depth - 1)
                except OSError as error:
                    yield f"[{quoted(path)} could not be opened: {error.strerror}.]"

    def _describe(self, path: str, status: os.stat_result) -> str | None:
        """The line for an entry that is not a folder, or None for a link to something hidden."""
        if stat.S_ISREG(status.st_mode):
            return f"{quoted(path)} ({count(status.st_size, 'byte')})"
        if not stat.S_ISLNK(status.st_mode):
            return f"{quoted(path)} (a FIFO, socket or device)"
        try:
            target = self._walk.workspace.resolve(path).path
        except ToolError:
            return f"{quoted(path)} -> (outside the workspace)"
        return f"{quoted(path)} -> {quoted(target)}" if self._context.may_read(target) else None


def fs_list(find_tracked: FindTracked) -> Tool[ListArguments]:
    return Tool(
        "fs_list",
        "See what a folder holds, to get your bearings. Enters no ignored folder.",
        ListArguments,
        partial(FsList, find_tracked),
        [Category.READ],
    )
