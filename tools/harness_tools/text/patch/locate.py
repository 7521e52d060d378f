"""Where in a file a hunk belongs. A place is never guessed: there is one, or there is an error."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, islice, takewhile

from harness_tools.errors import ToolError
from harness_tools.text.encodings import without_end
from harness_tools.text.patch.model import Hunk

_ENOUGH = 11
_BASE_STEPS = 2_000_000
_STEPS_A_LINE = 20
_CHARACTERS_A_STEP = 200
# Normalising takes quadratic time in a run of combining marks.
_LONG_RUN = re.compile(r"(?<![^\x00-\x7f])[^\x00-\x7f]{1000}")
_PLAIN_PUNCTUATION = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
)
# Indentation is never ignored, because the added lines would then be indented wrongly too.
_COMPARISONS: dict[str, Callable[[str], str]] = {
    "": str,
    "ignoring trailing whitespace": str.rstrip,
    "ignoring Unicode forms of letters and punctuation": lambda line: (
        _composed(line).translate(_PLAIN_PUNCTUATION).rstrip()
    ),
}


def _composed(line: str) -> str:
    return line if line.isascii() or _LONG_RUN.search(line) else unicodedata.normalize("NFC", line)


class _Index:
    """A file's lines as one comparison sees them."""

    def __init__(
        self, lines: list[str], key: Callable[[str], str], spend: Callable[[int], None]
    ) -> None:
        self._spend = spend
        self.key, self.lines = key, [key(line) for line in lines]
        self.rows: defaultdict[str, list[int]] = defaultdict(list)
        for row, line in enumerate(self.lines):
            self.rows[line].append(row)

    def matches(self, wanted: list[str], start: int) -> Iterator[int]:
        self._spend(len(wanted))
        wanted = [self.key(line) for line in wanted]
        rarest = min(range(len(wanted)), key=lambda n: len(self.rows.get(wanted[n], ())))
        rows = self.rows.get(wanted[rarest], [])
        if len(rows) * len(wanted) > len(self.lines):  # trying each row would be quadratic
            yield from self._scan(wanted, start)
            return
        for index in range(bisect_left(rows, start + rarest), len(rows)):
            row = rows[index] - rarest
            self._spend(1 + len(wanted) // 20)
            if self.lines[row : row + len(wanted)] == wanted:
                yield row

    def _scan(self, wanted: list[str], start: int) -> Iterator[int]:
        text, starts = self._text
        needle = "\n".join(["", *wanted, ""])
        begin = starts[min(start, len(self.lines))]
        while (at := text.find(needle, begin)) >= 0:
            self._spend((at + len(needle) - begin) // _CHARACTERS_A_STEP)
            yield bisect_left(starts, at)
            begin = at + 1
        self._spend((len(text) - begin) // _CHARACTERS_A_STEP)

    @cached_property
    def _text(self) -> tuple[str, list[int]]:
        """All lines between line feeds, and where the feed before each is."""
        starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        return "\n".join(["", *self.lines, ""]), starts


class Locator:
    """Finds where hunks fit in one file."""

    def __init__(self, lines: list[str]) -> None:
        """`lines` are without their ends."""
        self._lines = lines
        self._indexes: dict[str, _Index] = {}
        self._anchor_rows: dict[str, list[int]] = {}
        self._steps_left = _BASE_STEPS + _STEPS_A_LINE * len(lines)

    def _spend(self, steps: int) -> None:
        """Count work, since many hunks or anchors among many equal lines multiply."""
        self._steps_left -= steps
        if self._steps_left < 0:
            raise ToolError(
                "too_large",
                "The patch's anchors and context fit too many lines to be searched, so nothing "
                "was changed. Send fewer hunks at once, or give them line numbers.",
            )

    def places(self, hunk: Hunk, cursor: int) -> tuple[list[int], str]:
        """The rows at which the hunk could begin, and what had to be ignored to find them. Rows
        from `cursor`, where the hunk before it ended, are preferred."""
        old, stated = [without_end(line) for line in hunk.old], hunk.position
        last = len(self._lines) - len(old)
        if not old:
            if hunk.anchors and not hunk.at_end:
                rows = list(islice(self._after(hunk.anchors, cursor), _ENOUGH))
                return rows or list(islice(self._after(hunk.anchors, 0), _ENOUGH)), ""
            if stated is None:
                return [last], ""
            return ([stated] if stated <= last else []), ""
        fits = stated is not None and self._lines[stated : stated + len(old)] == old
        if stated is not None and fits and (stated == last or not hunk.at_end):
            return [stated], ""
        for ignoring, key in _COMPARISONS.items():
            if ignoring not in self._indexes:
                self._indexes[ignoring] = _Index(self._lines, key, self._spend)
            # Line numbers that proved wrong say nothing about the order of hunks either.
            for start in (cursor, 0) if stated is None else (0,):
                rows = self._search(self._indexes[ignoring], hunk, old, start, exact=not ignoring)
                if rows:
                    return rows, ignoring
        return [], ""

    def _search(
        self, index: _Index, hunk: Hunk, old: list[str], start: int, *, exact: bool
    ) -> list[int]:
        floor = max(len(self._lines) - len(old), 0) if hunk.at_end else 0
        if not hunk.anchors:
            return list(islice(index.matches(old, max(start, floor)), _ENOUGH))
        rows: list[int] = []
        for after in self._after(hunk.anchors, start):
            anchor = after - 1  # some models repeat it as the hunk's first line
            if len(rows) >= _ENOUGH:
                break
            if not (rows and anchor <= rows[-1]):
                # An anchor means the first match below it, but a loose match must be alone.
                matches = index.matches(old, max(anchor, floor))
                if not (found := list(islice(matches, 1 if exact else _ENOUGH))):
                    break
                rows += found
        return rows

    def _after(self, anchors: list[str], start: int) -> Iterator[int]:
        """The row after the innermost anchor, for each occurrence of the outermost."""
        outermost, latest = self.anchor_rows(anchors[0]), None
        for occurrence in range(bisect_left(outermost, start), len(outermost)):
            self._spend(len(anchors))
            begin = outermost[occurrence]
            for rows in map(self.anchor_rows, anchors):
                if (index := bisect_left(rows, begin)) == len(rows):
                    return
                begin = rows[index] + 1
            if begin != latest:
                yield (latest := begin)

    def anchor_rows(self, anchor: str) -> list[int]:
        """The lines that are `anchor`, or begin with its words: `def f` finds `def f(x):`."""
        if anchor not in self._anchor_rows:
            rows, names = self._stripped.rows, self._sorted_lines
            later = (names[index] for index in range(bisect_left(names, anchor), len(names)))
            begun = list(takewhile(lambda name: name.startswith(anchor), later))
            self._anchor_rows[anchor] = sorted(
                row
                for name in begun
                if name == anchor or not _splits_word(name, len(anchor))
                for row in rows[name]
            )
            self._spend(len(begun) + len(self._anchor_rows[anchor]))
        return self._anchor_rows[anchor]

    @cached_property
    def _stripped(self) -> _Index:
        return _Index(self._lines, str.strip, self._spend)

    @cached_property
    def _sorted_lines(self) -> list[str]:
        return sorted(self._stripped.rows)


def _splits_word(line: str, at: int) -> bool:
    return line[at - 1 : at + 1].replace("_", "a").isalnum()
