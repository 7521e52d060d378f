"""notebook_read: a notebook's cells with short outputs, or all of one cell with its images."""

import os
import stat
from collections.abc import Iterator
from itertools import chain, islice

import anyio

from harness_tools.errors import ToolError
from harness_tools.fs.notebook.document import Json, Notebook, SourceLines, lines_of, source_of
from harness_tools.fs.notebook.outputs import Picture, label, parts_of
from harness_tools.results import Image, Result, clip, count
from harness_tools.text.changes import Entry
from harness_tools.text.encodings import as_read, detect
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, ToolCall
from harness_tools.workspace.sources import locate
from harness_tools.workspace.stamps import START

_MAX_FILE_MB = 64
_MAX_IMAGES = 4
# What the list of cells shows of each.
_SOURCE_BYTES, _SOURCE_LINES = 20_000, 1_000
_OUTPUT_HEAD, _OUTPUT_TAIL, _OUTPUT_WIDTH = 8, 4, 200


class NotebookReadArguments(Arguments):
    """The arguments of notebook_read. `offset` counts cells, or the lines of the one `cell`."""

    path: str
    offset: int = 1
    cell: int | None = None


class NotebookRead(ToolCall):
    """A call of notebook_read. It counts as a read of a part of the file."""

    def __init__(self, arguments: NotebookReadArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._source = locate(context.workspace, context.tool, arguments.path)
        self.actions = [self._source.action]

    async def apply(self) -> Result:
        entry, result, shown = await anyio.to_thread.run_sync(self._read)
        if not self._source.is_outside:
            self._context.stamps.note_read(self._source.path, entry, (START, START))
            for lines in shown:
                self._context.stamps.note_cell(*lines)
        return result

    def _read(self) -> tuple[Entry, Result, list[SourceLines]]:
        path, offset, number = self._source.path, self._arguments.offset, self._arguments.cell
        with self._source.workspace.open(path) as file:
            status = os.fstat(file.fileno())
            if status.st_size > _MAX_FILE_MB * 1024 * 1024:
                advice = "Use fs_search and fs_read, or ask the user to clear its outputs."
                raise ToolError("too_large", f"{quoted(path)} is over {_MAX_FILE_MB} MB. {advice}")
            entry = Entry("file", file.read(status.st_size), stat.S_IMODE(status.st_mode))
        _ = entry.digest  # the stamps need it later, on the event loop
        if (encoding := detect(entry.data)) is None:
            raise ToolError("invalid", f"{quoted(path)} is binary, and no notebook. Try fs_read.")
        notebook = Notebook(path, encoding.decode(entry.data))
        if number is None:
            return entry, *_list_cells(notebook, offset)
        return entry, *_show_cell(number, notebook.cell(number), max(offset, 1))


def _list_cells(notebook: Notebook, offset: int) -> tuple[Result, list[SourceLines]]:
    total = len(notebook.cells)
    first = max(offset + total + 1 if offset < 0 else offset, 1)
    if first > max(total, 1):
        raise notebook.no_cell(first)
    page, shown = Page(first), []
    page.skip(first)
    for number in range(first, total + 1):
        lines, of_source = _in_short(number, cell := notebook.cell(number))
        if not page.add(*lines):
            break
        shown.append(lines_of(source_of(cell), at_most=of_source))
    language = f", in {label(notebook.language)}" if notebook.language else ""
    cells = page.text(if_empty="") if total else "Add one with notebook_edit."
    return Result(f"[{count(total, 'cell')}{language}]\n{cells}"), shown


def _in_short(number: int, cell: Json) -> tuple[list[str], int]:
    """A cell's entry in the list, and how many lines of its source that holds."""
    lines, size, cut = list[str](), 0, []
    for line in _source_lines(cell):
        if (size := size + len(line.encode()) + 1) > _SOURCE_BYTES or len(lines) == _SOURCE_LINES:
            cut = [f"[The source goes on: cell={number}, offset={len(lines) + 1}.]"]
            break
        lines.append(line)
    parts = list(parts_of(cell))
    printed = [part for part in parts if isinstance(part, str)]
    short = [line[:_OUTPUT_WIDTH] for line in printed]
    left_out = [] if short == printed else ["the ends of long lines"]
    if (hidden := len(short) - _OUTPUT_HEAD - _OUTPUT_TAIL) > 1:
        short[_OUTPUT_HEAD:-_OUTPUT_TAIL] = ["[...]"]
        left_out = [f"{hidden:,} more lines"]
    if images := len(parts) - len(printed):
        left_out.append(count(images, "image"))
    if left_out:
        short.append(f"[cell={number} shows {' and '.join(left_out)}.]")
    outputs = (clip(line, 2 * _OUTPUT_WIDTH) for line in short)
    return [_heading(number, cell), *lines, *cut, *outputs], len(lines)


def _show_cell(number: int, cell: Json, first: int) -> tuple[Result, list[SourceLines]]:
    page, images, added = Page(first), list[Image](), 0
    parts = list(chain(_source_lines(cell), parts_of(cell)))
    page.skip(min(first, len(parts) + 1))
    for part in islice(parts, min(first - 1, len(parts)), None):
        if not isinstance(part, Picture):
            added += page.add(part)
        elif len(images) == _MAX_IMAGES:
            page.is_full = True
        elif (image := part.decoded()) is None:
            page.add(f"[An image that is damaged, or over 3.75 MB: {part.kind}]")
        elif page.add(f"[Image {len(images) + 1}: {image.mime_type}]"):
            images.append(image)
        if page.is_full:
            break
    lines = page.text(if_empty="") if parts else "[The cell is empty.]"
    shown = lines_of(source_of(cell), first, added)
    return Result(f"{_heading(number, cell)}\n{lines}", tuple(images)), [shown]


def _heading(number: int, cell: Json) -> str:
    order = cell.get("execution_count")
    run = "" if order is None else f", run as In [{label(order).removesuffix('.0')}]"
    return f"[Cell {number}: {label(cell['cell_type'])}{run}]"


def _source_lines(cell: Json) -> Iterator[str]:
    """Numbered as by fs_read, so that no source can pass for a heading or an output."""
    if source := as_read(source_of(cell)):
        for number, line in enumerate(source.removesuffix("\n").split("\n"), 1):
            yield f"{number}\t{line}"
