"""Writing to a terminal, where text from a model or a file must stay text."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment

from harness_bridge.inert import inert, one_line

__all__ = ["Margined", "inert", "labelled", "listing", "one_line", "open_console", "quoted"]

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
    """Lines behind a margin. We fold them ourselves: a terminal would go on at its left edge,
    where foreign text could pass for ours."""

    lines: Sequence[tuple[str, str]]
    """Inert text without tabs, and its style."""
    margin: str
    folded_margin: str
    margin_style: str = "dim"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(options.max_width - max(len(self.margin), len(self.folded_margin)), 2)
        margin_style = console.get_style(self.margin_style)
        for line, style in self.lines:
            for number, piece in enumerate(_fold(line, width)):
                yield Segment(self.folded_margin if number else self.margin, margin_style)
                yield Segment(piece, console.get_style(style))
                yield Segment.line()


def _fold(line: str, width: int) -> Iterator[str]:
    """Breaks after a space where it can, and drops nothing."""
    start = 0
    while True:
        end = start + width
        while end > start + 1 and (excess := cell_len(line[start:end]) - width) > 0:
            end = max(end - (excess + 1) // 2, start + 1)
        if end >= len(line):
            yield line[start:]
            return
        end = line.rfind(" ", (start + end) // 2, end) + 1 or end
        yield line[start:end]
        start = end


def quoted(text: str, *, diff: bool = False) -> Margined:
    """Foreign lines, none of which can pass for one of ours."""
    lines = []
    for line in inert(text).removesuffix("\n").split("\n"):
        if diff and line[:1] in ("+", "-"):
            # A change to white space alone has to be seen too.
            kept = line.rstrip(" ")
            line = kept.replace("\t", "→   ") + "·" * (len(line) - len(kept))
        style = _DIFF_STYLES.get(line[:1], "none") if diff else "none"
        lines.append((line.replace("\t", "    "), style))
    return Margined(lines, "  │ ", "  ┆ ")


def labelled(label: str, text: str, style: str = "none", label_style: str = "dim") -> Margined:
    """One foreign line after a label of ours."""
    folded = "┆ ".rjust(len(label))
    return Margined([(one_line(text), style)], label, folded, label_style)


def listing(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Margined:
    """A table. In a narrow window its rows are folded, not its cells, so that an id stays whole."""
    table = [list(map(one_line, row)) for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    heading, *lines = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in table)
    return Margined([(heading, "bold"), *((line, "none") for line in lines)], "", "  ┆ ")
