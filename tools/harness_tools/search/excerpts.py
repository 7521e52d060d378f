"""Matching lines with their context, from the few files that make up a page."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.results import clip
from harness_tools.search.ripgrep import RecordSplitter, ripgrep
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.workspace.paths import Workspace

_WIDTH = 500
_OPTIONS = (
    *("--threads=1", "--text", "--line-number", "--column", "--no-context-separator"),
    *(f"--max-columns={_WIDTH}", "--max-columns-preview"),
)
_LINE = re.compile(r"(\d+)(?::(\d+):|-)(.*)", re.DOTALL)
_CUT = re.compile(r" \[\.\.\. (?:\d+ more match(?:es)?|omitted end of long line)\]$")
_FILES_AT_ONCE = 100


class Excerpts:
    """Lays lines out as grep does. Each match is one item of the page."""

    def __init__(self, page: Page, context_lines: int) -> None:
        self._page, self._context_lines = page, context_lines
        self._before: deque[tuple[int, str]] = deque(maxlen=context_lines)
        self._path = ""
        self._last_match = self._last_shown = 0

    async def read(
        self, workspace: Workspace, matching: Sequence[str], paths: Sequence[str]
    ) -> None:
        options = [*matching, *_OPTIONS, f"--context={self._context_lines}"]
        for first in range(0, len(paths), _FILES_AT_ONCE):
            records = RecordSplitter()
            with _opened(workspace, paths[first : first + _FILES_AT_ONCE]) as (folder, files):
                if not files:
                    continue
                async with ripgrep(workspace.root, options, list(files), folder) as output:
                    async for chunk in output:
                        few = chunk.count(0) <= FEW_ITEMS
                        if not await offload(self._add_chunk, records, files, chunk, unless=few):
                            return

    def _add_chunk(self, records: RecordSplitter, files: dict[str, str], chunk: bytes) -> bool:
        return all(
            self._add(files[name], line.decode(errors="replace"))
            for name, line in records.lines(chunk)
        )

    def _add(self, path: str, line: str) -> bool:
        parts = _LINE.fullmatch(line)
        assert parts is not None
        number, column, text = int(parts[1]), parts[2], _readable(parts[3], int(parts[2] or 0))
        if path != self._path:
            self._path, self._last_match, self._last_shown = path, 0, 0
            self._before.clear()
        if column:
            return self._add_match(number, f"{quoted(path)}:{number}:{text}")
        if self._last_match and number <= self._last_match + self._context_lines:
            self._page.extend(f"{quoted(path)}-{number}-{text}")
            self._last_shown = number
        else:
            self._before.append((number, f"{quoted(path)}-{number}-{text}"))
        return True

    def _add_match(self, number: int, line: str) -> bool:
        first = self._before[0][0] if self._before else number
        lines = [*(text for _, text in self._before), line]
        self._before.clear()
        adjoins = self._last_shown and first == self._last_shown + 1
        if self._context_lines and self._page.has_begun and not adjoins:
            lines.insert(0, "--")
        goes_on = self._page.add(*lines)
        if self._page.has_begun:
            self._last_match = self._last_shown = number
        return goes_on


@contextmanager
def _opened(workspace: Workspace, paths: Sequence[str]) -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder, and the name in it under which ripgrep finds each path.

    ripgrep follows a link that it is given, and a file may have become one since it was counted.
    So we open the files, and where the system allows it ripgrep reads those very files.
    """
    ours = Path(os.path.realpath("/proc/self/fd"))
    is_shared = ours.exists() and ours.stat().st_uid == os.geteuid()
    with ExitStack() as stack:
        files = {}
        for path in paths:
            with suppress(ToolError):
                file = stack.enter_context(workspace.open(path))
                files[str(file.fileno()) if is_shared else path] = path
        yield ours if is_shared else workspace.root, files


def _readable(text: str, column: int) -> str:
    text = text.removesuffix("\r")
    if len(text) < _WIDTH // 4 or not (cut := _CUT.search(text)):
        return text
    where = f"; the first match is at byte {column}" if column > _WIDTH else ""
    return f"{clip(text[: cut.start()], 2 * _WIDTH)} [line cut{where}]"
