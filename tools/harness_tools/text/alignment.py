"""Which lines two versions of a file have in common, in close to linear time.

Lines that occur once on each side anchor the rest, as in patience diff. What lies between anchors
goes to Myers' algorithm, which has a budget. When that is spent, what is left counts as replaced:
the answer is always right, and only sometimes longer than it has to be.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import Literal

Opcode = tuple[Literal["equal", "replace", "delete", "insert"], int, int, int, int]
_Lines = Sequence[Hashable]
_Run = tuple[int, int, int]
"""Where some equal lines begin on each side, and how many they are."""

_MAX_DEPTH = 4
_EDITS_A_ROUND = 200
_BASE_BUDGET = 100_000
_BUDGET_A_LINE = 4


def opcodes(a: _Lines, b: _Lines) -> list[Opcode]:
    """How to turn `a` into `b`, in the form of `difflib.SequenceMatcher.get_opcodes`."""
    runs = _Aligner(_BASE_BUDGET + _BUDGET_A_LINE * (len(a) + len(b))).runs(a, b, 0, 0, 0)
    codes: list[Opcode] = []
    i = j = 0
    for x, y, size in [*(run for run in runs if run[2]), (len(a), len(b), 0)]:
        if i < x or j < y:
            codes.append(("insert" if i == x else "delete" if j == y else "replace", i, x, j, y))
        i, j = x + size, y + size
        if size:
            if codes and codes[-1][0] == "equal":
                _, x, _, y, _ = codes.pop()
            codes.append(("equal", x, i, y, j))
    return codes


class _Aligner:
    """Finds the runs of lines that two texts share, within a budget of work."""

    def __init__(self, budget: int) -> None:
        self._budget = budget

    def runs(self, a: _Lines, b: _Lines, left: int, right: int, depth: int) -> Iterator[_Run]:
        """`a` and `b` are the parts of their files that begin at `left` and `right`."""
        head = _common_start(a, b)
        tail = _common_start(a[head:][::-1], b[head:][::-1])
        yield left, right, head
        a, b = a[head : len(a) - tail], b[head : len(b) - tail]
        left, right = left + head, right + head
        if anchors := _anchors(a, b) if a and b and depth < _MAX_DEPTH else []:
            i = j = 0
            for x, y in [*anchors, (len(a), len(b))]:
                if i < x and j < y:
                    yield from self.runs(a[i:x], b[j:y], left + i, right + j, depth + 1)
                yield left + x, right + y, int(x < len(a))
                i, j = x + 1, y + 1
        elif shared := set(a).intersection(b):
            # A line that the other side lacks cannot match, so it need not cost anything.
            rows = [x for x, line in enumerate(a) if line in shared]
            columns = [y for y, line in enumerate(b) if line in shared]
            for x, y, size in self._myers([a[x] for x in rows], [b[y] for y in columns]):
                yield from ((left + rows[x + n], right + columns[y + n], 1) for n in range(size))
        yield left + len(a), right + len(b), tail

    def _myers(self, a: _Lines, b: _Lines) -> Iterator[_Run]:
        x = y = 0
        while x < len(a) and y < len(b) and self._budget > 0:
            runs = self._furthest_path(a, b, x, y)
            yield from runs
            x, y, size = runs[-1]
            x, y = x + size, y + size

    def _furthest_path(self, a: _Lines, b: _Lines, x: int, y: int) -> list[_Run]:
        size = _common_length(a, b, x, y)
        # For each diagonal: how far it has come in `a`, and the runs on the way there.
        front: dict[int, tuple[int, list[_Run]]] = {x - y: (x + size, [(x, y, size)])}
        for _ in range(_EDITS_A_ROUND):
            if self._budget <= 0 or front.get(len(a) - len(b), (-1,))[0] == len(a):
                break
            steps: dict[int, tuple[int, list[_Run]]] = {}
            for diagonal, (x, runs) in front.items():
                for to, reach in ((diagonal + 1, x + 1), (diagonal - 1, x)):
                    inside = reach <= len(a) and reach - to <= len(b)
                    if inside and reach > steps.get(to, (-1,))[0]:
                        steps[to] = reach, runs
            front = {}
            for diagonal, (x, runs) in steps.items():
                size = _common_length(a, b, x, x - diagonal)
                front[diagonal] = x + size, [*runs, (x, x - diagonal, size)] if size else runs
                self._budget -= 1 + size // 8
        diagonal = max(front, key=lambda diagonal: 2 * front[diagonal][0] - diagonal)
        x, runs = front[diagonal]
        return [*runs, (x, x - diagonal, 0)]


def _common_start(a: _Lines, b: _Lines) -> int:
    """Most of a file is here after a small edit, so no Python runs for each line."""
    return next(compress(count(), map(ne, a, b)), min(len(a), len(b)))


def _common_length(a: _Lines, b: _Lines, x: int, y: int) -> int:
    size, most = 0, min(len(a) - x, len(b) - y)
    while size < most and a[x + size] == b[y + size]:
        size += 1
    return size


def _anchors(a: _Lines, b: _Lines) -> list[tuple[int, int]]:
    """The longest series, in order on both sides, of lines that each side has once."""
    in_a, in_b = Counter(a), Counter(b)
    places = {line: y for y, line in enumerate(b) if in_b[line] == 1 == in_a.get(line)}
    pairs = [(x, places[line]) for x, line in enumerate(a) if line in places]
    ends: list[int] = []
    lengths = []
    for _, y in pairs:
        length = bisect_left(ends, y)
        ends[length : length + 1] = [y]
        lengths.append(length)
    series: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(series):
            series.append(pair)
    return series[::-1]
