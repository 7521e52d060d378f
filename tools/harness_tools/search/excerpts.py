"""Matching lines with their context, from the few files that make up a page."""

import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.results import clip, valid_unicode
from harness_tools.search.ripgrep import FILES_AT_ONCE, RecordSplitter, opened, ripgrep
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


class Excerpts:
    """Lays lines out as grep does. Each match is one item of the page."""

    def __init__(self, page: Page, before: int, after: int) -> None:
        self._page, self._lines_before, self._lines_after = page, before, after
        self._before: deque[tuple[int, str]] = deque(maxlen=before)
        self._path = ""
        self._last_match = self._last_shown = 0
        self._has_columns = True
        self._offered: dict[str, tuple[str, int]] = {}
        """The file and the number of each line that may have got onto the page."""

    def lines_in(self, page: str) -> dict[str, dict[int, str]]:
        """The text that a finished page shows of each file, by the number of the line."""
        shown: dict[str, dict[int, str]] = {}
        on_page = set(page.split("\n"))
        for line, (path, number) in self._offered.items():
            if valid_unicode(line) in on_page:
                shown.setdefault(path, {})[number] = line[len(f"{quoted(path)}:{number}:") :]
        return shown

    async def read(
        self, root: Path, workspace: Workspace, matching: Sequence[str], paths: Sequence[str]
    ) -> None:
        """`root` is the project's, where no program is trusted. `workspace` opens the paths."""
        around = [f"--before-context={self._lines_before}", f"--after-context={self._lines_after}"]
        options = [*matching, *_OPTIONS, *around]
        # Across lines, ripgrep gives every line the column at which the first one's match begins.
        self._has_columns = "--multiline" not in matching
        for first in range(0, len(paths), FILES_AT_ONCE):
            records = RecordSplitter()
            with opened(workspace, paths[first : first + FILES_AT_ONCE]) as (folder, files):
                if not files:
                    continue
                async with ripgrep(root, options, list(files), folder) as output:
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
        number, column = int(parts[1]), parts[2]
        text = _readable(parts[3], int(column) if column and self._has_columns else 0)
        if path != self._path:
            self._path, self._last_match, self._last_shown = path, 0, 0
            self._before.clear()
        if column:
            return self._add_match(number, f"{quoted(path)}:{number}:{text}")
        line = f"{quoted(path)}-{number}-{text}"
        if self._last_match and number <= self._last_match + self._lines_after:
            self._page.extend(line)
            self._offered[line] = path, number
            self._last_shown = number
        else:
            self._before.append((number, line))
        return True

    def _add_match(self, number: int, line: str) -> bool:
        numbered = [*self._before, (number, line)]
        first, lines = numbered[0][0], [text for _, text in numbered]
        self._before.clear()
        adjoins = self._last_shown and first == self._last_shown + 1
        if (self._lines_before or self._lines_after) and self._page.has_begun and not adjoins:
            lines.insert(0, "--")
        goes_on = self._page.add(*lines)
        if self._page.has_begun:
            self._last_match = self._last_shown = number
            self._offered |= {text: (self._path, its) for its, text in numbered}
        return goes_on


def _readable(text: str, column: int) -> str:
    text = text.removesuffix("\r")
    if len(text) < _WIDTH // 4 or not (cut := _CUT.search(text)):
        return text
    where = f"; the first match is at byte {column}" if column > _WIDTH else ""
    return f"{clip(text[: cut.start()], 2 * _WIDTH)} [line cut{where}]"
