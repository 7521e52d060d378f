"""Writing to a terminal, where text from a model or a file must stay text."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from unicodedata import east_asian_width

import click
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.text import Text

from harness_bridge.api.display import escape, escape_line

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_UNBOUNDED = 10_000


def open_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if isinstance(console.file, io.TextIOWrapper):
        console.file.reconfigure(errors="backslashreplace")  # the locale may not be UTF-8
    if not console.is_terminal:
        console.width = _UNBOUNDED  # a pipe's reader wants one record a line
    return console


@dataclass(frozen=True)
class Margined:
    """Lines behind a margin.

    We fold them ourselves: a terminal would go on at its left edge, where they could pass for ours.
    """

    lines: Sequence[Text]
    """Escaped, and without tabs."""
    margin: str
    folded_margin: str
    margin_style: str = "dim"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for row in self.rows(options.max_width):
            yield from row.render(console)
            yield Segment.line()

    def rows(self, width: int) -> Iterator[Text]:
        """The lines with their margins, folded for a window of this width."""
        margins = self.margin, self.folded_margin
        if len(self.margin) > width // 2:  # a long label would leave the text no room
            yield Text.assemble((self.margin[:width], self.margin_style))
            margins = ("  ┆ ", "  ┆ ")
        room = max(width - max(map(len, margins)), 2)
        for line in self.lines:
            for number, piece in enumerate(fold(line, room)):
                yield Text.assemble((margins[number > 0], self.margin_style), piece)


def cells(text: str) -> int:
    """The most columns that a terminal may give a text. They differ on marks and emoji."""
    if text.isascii():
        return len(text)
    return sum(2 if c >= "\U0001f000" or east_asian_width(c) in "WF" else 1 for c in text)


def clipped(text: str, width: int) -> str:
    """A line, or as much of its beginning as fits with an ellipsis."""
    if len(text) <= width and cells(text) <= width:
        return text
    text = text[: max(width - 1, 0)]
    while text and cells(text) >= width:
        text = text[:-1]
    return f"{text}…"


def fold(line: Text, width: int) -> Iterable[Text]:
    breaks = list(_breaks(line.plain, width))
    return line.divide(breaks) if breaks else [line]


def _breaks(line: str, width: int) -> Iterator[int]:
    """Where to fold: after a space, if there is one near. Nothing is dropped."""
    start = 0
    while True:
        end = start + width
        while end > start + 1 and (excess := cells(line[start:end]) - width) > 0:
            end = max(end - (excess + 1) // 2, start + 1)
        if end >= len(line):
            return
        start = line.rfind(" ", (start + end) // 2, end) + 1 or end
        yield start


def quoted(text: str, *, diff: bool = False, syntax: bool = True) -> Margined:
    """Foreign lines, none of which can pass for one of ours. `syntax` colours a diff's code."""
    lines = []
    for line in escape(text).removesuffix("\n").split("\n"):
        if diff and line[:1] in ("+", "-"):
            # A change to white space alone has to be seen too.
            kept = line.rstrip(" ")
            line = kept.replace("\t", "→   ") + "·" * (len(line) - len(kept))
        style = _DIFF_STYLES.get(line[:1], "none") if diff else "none"
        lines.append(Text.assemble((line.replace("\t", "    "), style)))
    if diff and syntax:
        from harness_bridge.cli.ui.syntax import colour_diff

        colour_diff(lines)
    return Margined(lines, "  │ ", "  ┆ ")


def print_patch(patch: bytes) -> None:
    """Print a patch: escaped and coloured on a terminal, and byte for byte anywhere else."""
    if not sys.stdout.isatty():
        click.echo(patch, nl=False)
    elif patch:
        open_console().print(quoted(patch.decode(errors="backslashreplace"), diff=True))


def announce_worktree(console: Console) -> None:
    """Say why a start may take long, since its run has no events until then."""
    if console.file.isatty():
        console.print(labelled("! ", "Making a worktree, and copying the dependencies.", "dim"))


def labelled(label: str, text: str, style: str = "none", label_style: str = "dim") -> Margined:
    """One foreign line after a label of ours."""
    folded = "┆ ".rjust(len(label))
    return Margined([Text.assemble((escape_line(text), style))], label, folded, label_style)


def listing(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Margined:
    """A table. In a narrow window its rows are folded, not its cells, so that an id stays whole.

    A cell that is already `Text` has to be escaped.
    """
    table = [[Text(heading, "bold") for heading in headings]]
    table += [
        [Text(escape_line(c)) if isinstance(c, str) else c.copy() for c in row] for row in rows
    ]
    for column in list(zip(*table, strict=True))[:-1]:
        width = max(cell.cell_len for cell in column)
        for cell in column:
            cell.pad_right(width - cell.cell_len)
    return Margined([Text("  ").join(row) for row in table], "", "  ┆ ")
