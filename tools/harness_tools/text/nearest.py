"""When text is not where a model expected it: what is there instead."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import accumulate, islice, takewhile

from harness_tools.text.encodings import as_read
from harness_tools.text.escaping import escape_source

_TOKEN = re.compile(r"\w{1,24}|[^\w\s]{2,8}")
_MAX_TOKENS = 40
_MAX_HITS = 200
_SHOWN_LINES = 12
_SHOWN_WIDTH = 200
_EDGE_SPACES = re.compile(r"^[ \t]+|[ \t]+$| {2,}")


def show_nearest(text: str, wanted: str) -> str:
    """The closing part of a `no_match` error. Both texts have LF line ends."""
    if re.match(r" *\d+\t", wanted):
        return " Leave out the line numbers that fs_read puts before each line."
    lines, ours = text.split("\n"), wanted.removesuffix("\n").split("\n")
    found = _likeliest(text, lines, ours)
    if found is None:
        return " Nothing in the file is like it."
    first, column = found
    theirs = lines[first : first + len(ours)]
    differing, remark = _first_difference(theirs, ours, column)
    skipped = max(differing - _SHOWN_LINES // 2, 0)
    shown = [
        f"{number}\t{_spelled_out(line, column)}"
        for number, line in enumerate(theirs[skipped:][:_SHOWN_LINES], first + skipped + 1)
    ]
    if remark:
        shown.append(f"Line {first + differing + 1} has {remark}.")
    return "\n".join([" The nearest text (→ is a tab, · a space):", *shown])


def list_lines(numbers: Iterable[int]) -> str:
    """Such as `lines 3, 17`, cut short where there are many."""
    shown = [str(number) for number in islice(numbers, 11)]
    if len(shown) > 10:
        shown[10] = "..."
    return f"{'lines' if len(shown) > 1 else 'line'} {', '.join(shown)}"


def _likeliest(text: str, lines: list[str], ours: list[str]) -> tuple[int, int] | None:
    """The line and column at which `ours` would begin. Its words vote, and rare ones count most."""
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    tokens = ((row, token) for row, line in enumerate(ours) for token in _TOKEN.finditer(line))
    votes: defaultdict[int, float] = defaultdict(float)
    columns: dict[int, tuple[float, int]] = {}
    for row, token in islice(tokens, _MAX_TOKENS):
        hits = [hit.start() for hit in islice(re.finditer(re.escape(token[0]), text), _MAX_HITS)]
        for hit in hits:
            line, weight = bisect_right(starts, hit) - 1, len(token[0]) / len(hits)
            first, column = max(line - row, 0), max(hit - starts[line] - token.start(), 0)
            votes[first] += weight
            columns[first] = max(columns.get(first, (0, 0)), (weight, column))

    def likeness(first: int) -> float:
        theirs = "\n".join(_around(line, columns[first][1]) for line in lines[first : first + 5])
        sample = "\n".join(ours[:5])[:_SHOWN_WIDTH]
        return SequenceMatcher(None, theirs[: len(sample) + 8], sample, autojunk=False).ratio()

    leaders = sorted(votes, key=votes.__getitem__, reverse=True)[:5]
    best = max(leaders, key=lambda first: votes[first] * likeness(first), default=None)
    return None if best is None else (best, columns[best][1])


def _first_difference(theirs: list[str], ours: list[str], column: int) -> tuple[int, str]:
    for row, (their, our) in enumerate(zip(theirs, ours, strict=False)):
        # The wanted text may begin and end in the middle of a line.
        if row == 0 and not our[:1].isspace() and their[column:].startswith(our[:1]):
            their = their[column:]
        if their != our and not (row == len(ours) - 1 and their.startswith(our)):
            at = sum(1 for _ in takewhile(bool, map(str.__eq__, their, our)))
            remark = f"{_name(their[at : at + 1])} where you have {_name(our[at : at + 1])}"
            if as_read(their[at : at + 1]) == our[at : at + 1]:
                remark += ". That byte cannot be typed, so use fs_edit on the text beside it"
            return row, remark
    return 0, ""


def _name(character: str) -> str:
    if plain := {"": "its end", " ": "a space", "\t": "a tab"}.get(character):
        return plain
    name = None if character.isascii() else unicodedata.name(character, None)
    return f"U+{ord(character):04X} {name}" if name else f"`{escape_source(character)}`"


def _around(line: str, column: int) -> str:
    start = max(column - 20, 0) if len(line) > _SHOWN_WIDTH else 0
    end = start + _SHOWN_WIDTH
    return ("…" if start else "") + line[start:end] + ("…" if len(line) > end else "")


def _spelled_out(line: str, column: int) -> str:
    line = _EDGE_SPACES.sub(lambda run: run[0].replace(" ", "·"), _around(line, column))
    return escape_source(line.replace("\t", "→"))
