"""fs_read: numbered lines of one file, an image, or the text of a PDF."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import BinaryIO

import anyio
from pydantic import Field

from harness_tools.errors import ToolError
from harness_tools.fs.images import MAX_IMAGE_BYTES, image_type, is_intact
from harness_tools.fs.pages import FilePager
from harness_tools.fs.pdf import PageRange, is_pdf, read_pdf
from harness_tools.process.offloading import (
    SMALL_FILE_BYTES,
    offload,
)
from harness_tools.results import Image, Result, count
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Entry
from harness_tools.text.encodings import UTF8, Encoding, detect, is_utf8
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, ToolCall
from harness_tools.workspace.paths import scratch_hint
from harness_tools.workspace.sources import locate
from harness_tools.workspace.stamps import END, START, Span

_CHUNK_BYTES = 256 * 1024


class ReadArguments(Arguments):
    """The arguments of fs_read."""

    path: str
    offset: int = 1
    """The first line, from 1. If negative, from the end."""
    limit: int | None = Field(None, ge=1)
    column: int = Field(1, ge=1)
    """Where to go on in a very long first line."""


class FsRead(ToolCall):
    """A call of fs_read. It remembers what it returned, for read-before-edit."""

    def __init__(self, arguments: ReadArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._source = source = locate(context.workspace, context.tool, arguments.path)
        self._path, self.actions = source.path, [source.action]

    async def apply(self) -> Result:
        try:
            file = self._source.workspace.open(self._path)
        except ToolError as error:
            if error.code == "not_found":
                raise await anyio.to_thread.run_sync(self._not_found, error) from None
            raise
        with file:
            status = os.fstat(file.fileno())
            size = status.st_size
            if size > MAX_EDITABLE_BYTES:
                if is_pdf(self._path, os.pread(file.fileno(), 1_024, 0)):
                    return await self._read_pdf(file, size)
                return await anyio.to_thread.run_sync(self._stream, file, size)
            is_small = size <= SMALL_FILE_BYTES
            data = await offload(file.read, size, unless=is_small)
            entry = Entry("file", data, stat.S_IMODE(status.st_mode))
            if is_pdf(self._path, data):
                await offload(lambda: entry.digest, unless=is_small)
                result, span = await self._read_pdf(file, size), (START, START)
            else:
                result, span = await offload(self._show, entry, unless=is_small and is_utf8(data))
        if not self._source.is_outside:
            self._context.stamps.note_read(self._path, entry, span)
        return result

    async def _read_pdf(self, file: BinaryIO, size: int) -> Result:
        wanted = PageRange(self._arguments.offset, self._arguments.limit, self._arguments.column)
        return await read_pdf(self._context, self._path, file, size, wanted)

    def _show(self, entry: Entry) -> tuple[Result, Span]:
        data = entry.data
        _ = entry.digest  # hashed here, which for a large file is off the event loop
        if (encoding := detect(data)) is None:
            return self._image(data, len(data)), (START, START)
        body = data[len(encoding.bom) :]
        starts = range(0, len(body), _CHUNK_BYTES)
        pages = FilePager(lambda: (body[at : at + _CHUNK_BYTES] for at in starts), encoding)
        return self._page(pages, pages.count_lines(), encoding)

    def _stream(self, file: BinaryIO, size: int) -> Result:
        """Read one page of a file too large to edit. It needs no stamp, so the rest is skipped."""
        head = file.read(_CHUNK_BYTES)
        if (encoding := detect(head, complete=False)) is None:
            return self._image(head, size)

        def chunks() -> Iterator[bytes]:
            for at in range(len(encoding.bom), size, _CHUNK_BYTES):
                anyio.from_thread.check_cancelled()
                yield os.pread(file.fileno(), min(_CHUNK_BYTES, size - at), at)

        pages = FilePager(chunks, encoding)
        total = pages.count_lines() if self._arguments.offset < 0 else None
        return self._page(pages, total, encoding)[0]

    def _page(self, pages: FilePager, total: int | None, encoding: Encoding) -> tuple[Result, Span]:
        offset, column = self._arguments.offset, self._arguments.column
        if total == 0:
            return Result("[The file is empty.]"), (START, END)
        line = max(offset + total + 1 if offset < 0 and total else offset, 1)
        page = pages.page(line, column, self._arguments.limit)
        if page is None:
            total = total or pages.count_lines()
            problem = (
                f"has {count(total, 'line')}" if line > total else f"has a shorter line {line}"
            )
            raise ToolError("invalid", f"{quoted(self._path)} {problem}. Begin earlier.")
        notes = [f"[Read as {encoding}. Edits keep that.]"] if encoding != UTF8 else []
        if self._path.lower().endswith(".ipynb"):
            notes += ["[A notebook: notebook_read shows its cells, and notebook_edit changes one.]"]
        line, column = page.end
        if column > 1:
            notes += [
                f"[Line {line} goes on. Repeat the call with offset={line}, column={column}.]"
            ]
        elif page.end != END:
            extent = f", to line {total}" if total else ""
            notes += [f"[More follows{extent}. Repeat the call with offset={line}.]"]
        return Result("\n".join([page.text, *notes])), (page.start, page.end)

    def _image(self, data: bytes, size: int) -> Result:
        name, kind = quoted(self._path), image_type(data)
        if kind and size > MAX_IMAGE_BYTES:
            raise ToolError("too_large", f"{name} is an image of over 3.75 MB. Use a smaller copy.")
        if kind and is_intact(kind, data):
            return Result(f"{name}: {kind}, {size:,} bytes", (Image(data, kind),))
        raise ToolError(
            "invalid",
            f"{name} is binary ({size:,} bytes). "
            "Only text and intact PDFs and PNG, JPEG, GIF and WebP images can be read.",
        )

    def _not_found(self, error: ToolError) -> ToolError:
        """The error, with the name that was probably meant."""
        head, slash, _ = self._path.rpartition("/")
        with suppress(OSError), self._source.workspace.parent(self._path) as (folder, name):
            for other in get_close_matches(name, os.listdir(folder)[:2_000], cutoff=0.8):
                if self._context.may_read(similar := head + slash + other):
                    said = f"{quoted(self._path)} does not exist. Did you mean {quoted(similar)}?"
                    return ToolError("not_found", said)
        return ToolError("not_found", error.message + scratch_hint(self._path))
