"""Single lines that a client has seen of files that it has not read, as in a search's result."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping

from harness_tools.text.changes import Entry

Lines = tuple[tuple[int, int], ...]
"""Runs of lines, each from its first number up to its end. In order, and not touching."""
Replaced = tuple[int, int, int]
"""The first of some lines, their end, and how many lines longer their replacement is."""
Shown = tuple[str, str, Lines]
"""A path, the hash of its content, and the lines of that content which were shown."""

_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_MAX_FILES = 2_000
_MAX_RUNS = 50_000


class ShownLines:
    """For each file, its hash and the lines that were shown. The oldest files are forgotten."""

    def __init__(self, saved: Mapping[str, tuple[str, Lines]]) -> None:
        self.files = dict(saved)
        self._runs = sum(len(lines) for _, lines in saved.values())

    def of(self, path: str, entry: Entry) -> Lines:
        """The lines that were shown of this very content."""
        digest, lines = self.files.get(path, ("", ()))
        return lines if lines and digest == entry.digest else ()

    def add(self, path: str, digest: str, lines: Lines) -> None:
        known, earlier = self.files.get(path, ("", ()))
        self.put(path, digest, _joined([*earlier, *lines]) if known == digest else lines)

    def put(self, path: str, digest: str, lines: Lines) -> None:
        self.forget(path)
        self.files[path] = digest, lines
        self._runs += len(lines)
        while len(self.files) > _MAX_FILES or self._runs > _MAX_RUNS:
            self.forget(next(iter(self.files)))

    def forget(self, path: str) -> None:
        self._runs -= len(self.files.pop(path, ("", ()))[1])


def confirmed(text: str, shown: Mapping[int, str]) -> Lines:
    """Those of the shown lines that a file's text has, whole and at their numbers.

    That leaves out a line that was cut, one with a character that was shown as another, and one
    that has changed since.
    """
    rows = text.split("\n", max(shown, default=0))
    return _joined(
        (number, number + 1)
        for number, line in shown.items()
        if 0 < number <= len(rows) and rows[number - 1].removesuffix("\r") == line
    )


def new_side(diff: str) -> dict[int, str]:
    """The lines that the diff of one file shows of its new content, by their numbers."""
    lines, number = {}, 0
    for line in diff.split("\n")[:-1]:  # what follows the last line feed was cut
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number and line.startswith((" ", "+")):
            lines[number] = line[1:]
            number += 1
    return lines


def _joined(runs: Iterable[tuple[int, int]]) -> Lines:
    result: list[tuple[int, int]] = []
    for first, end in sorted(runs):
        if result and first <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        elif first < end:
            result.append((first, end))
    return tuple(result)


def after_replacing(lines: Lines, replaced: Iterable[Replaced]) -> Lines | None:
    """The shown lines once these have been replaced, or None if that reaches beyond them."""
    growth = [0] * len(lines)
    for first, end, longer in replaced:
        index = bisect_right(lines, first, key=lambda run: run[0]) - 1
        if index < 0 or end > lines[index][1]:
            return None
        growth[index] += longer
    moved, shift = [], 0
    for (first, end), longer in zip(lines, growth, strict=True):
        moved.append((first + shift, end + shift + longer))
        shift += longer
    return _joined(moved)
