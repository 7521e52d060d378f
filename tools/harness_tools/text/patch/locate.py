"""Where in a file a hunk belongs. A place is never guessed: there is one, or there is an error."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, islice, takewhile

from harness_tools.text.encodings import without_end
from harness_tools.text.patch.model import Hunk

_ENOUGH = 11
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
        unicodedata.normalize("NFC", line).translate(_PLAIN_PUNCTUATION).rstrip()
    ),
}


class _Index:
    """A file's lines as one comparison sees them."""

    def __init__(self, lines: list[str], key: Callable[[str], str]) -> None:
        self.key, self.lines = key, [key(line) for line in lines]
        self.rows: defaultdict[str, list[int]] = defaultdict(list)
        for row, line in enumerate(self.lines):
            self.rows[line].append(row)

    def matches(self, wanted: list[str], start: int) -> Iterator[int]:
        wanted = [self.key(line) for line in wanted]
        rarest = min(range(len(wanted)), key=lambda n: len(self.rows.get(wanted[n], ())))
        rows = self.rows.get(wanted[rarest], [])
        if len(rows) * len(wanted) > len(self.lines):  # trying each row would be quadratic
            yield from self._scan(wanted, start)
            return
        for index in range(bisect_left(rows, start + rarest), len(rows)):
            row = rows[index] - rarest
            if self.lines[row : row + len(wanted)] == wanted:
                yield row

    def _scan(self, wanted: list[str], start: int) -> Iterator[int]:
        text, starts = self._text
        needle = "\n".join(["", *wanted, ""])
        at = text.find(needle, starts[min(start, len(self.lines))])
        while at >= 0:
            yield bisect_left(starts, at)
            at = text.find(needle, at + 1)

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

    def places(self, hunk: Hunk, cursor: int) -> tuple[list[int], str]:
        """The rows at which the hunk could begin, and what had to be ignored to find them. Rows
        from `cursor`, where the hunk before it ended, are preferred."""
        old, stated = [without_end(line) for line in hunk.old], hunk.position
        last = len(self._lines) - len(old)
        if not old:
            if hunk.anchors and not hunk.at_end:
                return (self._after(hunk.anchors, cursor) or self._after(hunk.anchors, 0)), ""
            if stated is None:
                return [last], ""
            return ([stated] if stated <= last else []), ""
        fits = stated is not None and self._lines[stated : stated + len(old)] == old
        if stated is not None and fits and (stated == last or not hunk.at_end):
            return [stated], ""
        for ignoring, key in _COMPARISONS.items():
            if ignoring not in self._indexes:
                self._indexes[ignoring] = _Index(self._lines, key)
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
            if len(rows) < _ENOUGH and not (rows and anchor <= rows[-1]):
                # An anchor means the first match below it, but a loose match must be alone.
                matches = index.matches(old, max(anchor, floor))
                if not (found := list(islice(matches, 1 if exact else _ENOUGH))):
                    break
                rows += found
        return rows

    def _after(self, anchors: list[str], start: int) -> list[int]:
        """The row after the innermost anchor, for each occurrence of the outermost."""
        rows = self.anchor_rows(anchors[0])
        begins = [row + 1 for row in rows[bisect_left(rows, start) :]]
        for anchor in anchors[1:]:
            rows = self.anchor_rows(anchor)
            following = (bisect_left(rows, begin) for begin in begins)
            begins = sorted({rows[index] + 1 for index in following if index < len(rows)})
        return begins

    def anchor_rows(self, anchor: str) -> list[int]:
        """The lines that are `anchor`, or begin with its words: `def f` finds `def f(x):`."""
        rows, names = self._stripped.rows, self._sorted_lines
        later = (names[index] for index in range(bisect_left(names, anchor), len(names)))
        return sorted(
            row
            for name in takewhile(lambda name: name.startswith(anchor), later)
            if name == anchor or not _splits_word(name, len(anchor))
            for row in rows[name]
        )

    @cached_property
    def _stripped(self) -> _Index:
        return _Index(self._lines, str.strip)

    @cached_property
    def _sorted_lines(self) -> list[str]:
        return sorted(self._stripped.rows)


def _splits_word(line: str, at: int) -> bool:
    return line[at - 1 : at + 1].replace("_", "a").isalnum()
