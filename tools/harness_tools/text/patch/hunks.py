"""Applies hunks to a text. Lines that a hunk only quotes keep their bytes and their ends."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from harness_tools.errors import ToolError
from harness_tools.text.encodings import line_end, split_lines, usual_line_end, without_end
from harness_tools.text.nearest import list_lines, show_nearest
from harness_tools.text.patch.locate import Locator
from harness_tools.text.patch.model import Hunk
from harness_tools.text.quoting import quoted


@dataclass(frozen=True, slots=True)
class _Splice:
    """Lines that replace the rows from `start` up to `stop`."""

    start: int
    stop: int
    lines: list[str]
    hunk: int


def apply_hunks(
    path: str,
    text: str,
    hunks: Sequence[Hunk],
    *,
    may_show: Callable[[str], bool],
    on_place: Callable[[int, Hunk], None] = lambda row, hunk: None,
) -> tuple[str, list[str]]:
    """The new text, and a note on each hunk that did not match just as it was written."""
    lines = split_lines(text)
    bare = [without_end(line) for line in lines]
    locator = Locator(bare)
    splices: list[_Splice] = []
    notes, cursor = [], 0
    for number, hunk in enumerate(hunks, 1):
        name = f"Hunk {number} of {quoted(path)}"
        rows, ignoring = locator.places(hunk, cursor)
        if not rows:
            raise _no_match(name, hunk, locator, bare if may_show(path) else None)
        if len(rows) > 1:
            raise ToolError(
                "ambiguous",
                f"{name} fits at {list_lines(row + 1 for row in rows)}, so nothing was changed. "
                "Give it more lines of context.",
            )
        (row,) = rows
        if hunk.position is not None and hunk.position != row:
            ignoring = f"not at line {hunk.position + 1}" + (f", {ignoring}" if ignoring else "")
        if ignoring:
            notes.append(f"{name} matched at line {row + 1}, {ignoring}.")
        on_place(row, hunk)
        splices += _splices(hunk, number, row)
        cursor = row + len(hunk.old)
    return _joined(path, text, lines, splices, hunks), notes


def _no_match(name: str, hunk: Hunk, locator: Locator, lines: list[str] | None) -> ToolError:
    if missing := [anchor for anchor in hunk.anchors if not locator.anchor_rows(anchor)]:
        problem = f"No line begins with its anchor {missing[0][:200]!r}."
    elif not hunk.old:
        problem = "The place that it names is not there. Give it lines of context."
    else:
        where = " at the end" if hunk.at_end else " below its anchors" if hunk.anchors else ""
        problem = f"Its context and '-' lines must be in the file{where}, exactly."
        if lines is not None:
            problem += show_nearest("\n".join(lines), "\n".join(map(without_end, hunk.old)))
    return ToolError("no_match", f"{name} does not fit, so nothing was changed. {problem}")


def _splices(hunk: Hunk, number: int, row: int) -> Iterator[_Splice]:
    for is_context, run in groupby(hunk.lines, key=lambda line: line[0] == " "):
        marked = list(run)
        stop = row + sum(mark != "+" for mark, _ in marked)
        if not is_context:
            yield _Splice(row, stop, [line for mark, line in marked if mark == "+"], number)
        row = stop


def _joined(
    path: str, text: str, lines: list[str], splices: list[_Splice], hunks: Sequence[Hunk]
) -> str:
    # A patch that spells out a CR means its line ends. In any other, LF stands for the file's own.
    literal = any(line.endswith("\r\n") for hunk in hunks for _, line in hunk.lines)
    usual = usual_line_end(text)
    result: list[str] = []
    done = 0
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.stop)):
        if splice.start < done:
            raise ToolError(
                "invalid", f"Hunk {splice.hunk} of {quoted(path)} overlaps another. Join the two."
            )
        result += lines[done : splice.start]
        for row, line in enumerate(splice.lines, splice.start):
            near = max(min(row, splice.stop - 1), 0)
            ends = map(line_end, lines[max(near - 1, 0) : near + 1][::-1])
            result.append(line if literal else line.replace("\n", next(filter(None, ends), usual)))
        done = splice.stop
    result += lines[done:]
    ended = [line if line.endswith("\n") else line + usual for line in result[:-1]]
    # The file keeps or lacks its final newline as before, unless the patch speaks of it.
    spoken = any(not line.endswith("\n") for hunk in hunks for _, line in hunk.lines)
    if result and not spoken and lines and not text.endswith("\n"):
        result[-1] = without_end(result[-1])
    return "".join(ended + result[-1:])
