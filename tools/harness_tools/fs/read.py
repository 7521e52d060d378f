"""fs_read: numbered lines of one file, or an image."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import BinaryIO

import anyio
from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.fs.pages import FilePager
from harness_tools.process.offloading import (
    SMALL_FILE_BYTES,
    offload,
)
from harness_tools.results import Image, Result, count
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Entry
from harness_tools.text.encodings import UTF8, Encoding, detect, is_utf8
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, ToolCall
from harness_tools.workspace.stamps import END, START, Span

_CHUNK_BYTES = 256 * 1024
_MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, which is as much as model providers take
# How each kind begins, and how it closes. A provider rejects a whole request over a broken image.
_IMAGES = {
    "image/png": (re.compile(rb"\x89PNG\r\n\x1a\n"), b"IEND"),
    "image/jpeg": (re.compile(rb"\xff\xd8\xff"), b"\xff\xd9"),
    "image/gif": (re.compile(rb"GIF8[79]a"), b"\0;"),
    "image/webp": (re.compile(rb"RIFF....WEBP", re.DOTALL), b""),
}


class ReadArguments(Arguments):
    """The arguments of fs_read."""

    path: str
    offset: int = 1
    """The first line, counted from 1. A negative offset counts from the end."""
    limit: int | None = Field(None, ge=1)
    """The most lines to return."""
    column: int = Field(1, ge=1)
    """Where to begin in the first line, to go on with a very long one."""


class FsRead(ToolCall):
    """A call of fs_read. It remembers what it returned, for read-before-edit."""

    def __init__(self, arguments: ReadArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        file = context.workspace.resolve(arguments.path)
        self._path = file.path
        self.actions = [context.action(Category.READ, file)]

    async def apply(self) -> Result:
        try:
            file = self._context.workspace.open(self._path)
        except ToolError as error:
            if error.code == "not_found" and (
                similar := await anyio.to_thread.run_sync(self._similar_path)
            ):
                message = f"{quoted(self._path)} does not exist. Did you mean {quoted(similar)}?"
                raise ToolError("not_found", message) from None
            raise
        with file:
            status = os.fstat(file.fileno())
            if status.st_size > MAX_EDITABLE_BYTES:
                return await anyio.to_thread.run_sync(self._stream, file, status.st_size)
            is_small = status.st_size <= SMALL_FILE_BYTES
            data = await offload(file.read, status.st_size, unless=is_small)
        entry = Entry("file", data, stat.S_IMODE(status.st_mode))
        result, span = await offload(self._show, entry, unless=is_small and is_utf8(data))
        self._context.stamps.note_read(self._path, entry, span)
        return result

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
        for kind, (opening, closing) in _IMAGES.items():
            if opening.match(data) and size > _MAX_IMAGE_BYTES:
                raise ToolError(
                    "too_large",
                    f"{quoted(self._path)} is an image of over 3.75 MB. Use a smaller copy.",
                )
            if opening.match(data) and closing in data:
                return Result(f"{quoted(self._path)}: {kind}, {size:,} bytes", (Image(data, kind),))
        raise ToolError(
            "invalid",
            f"{quoted(self._path)} is binary ({size:,} bytes). "
            "Only text and intact PNG, JPEG, GIF and WebP images can be read.",
        )

    def _similar_path(self) -> str | None:
        head, slash, _ = self._path.rpartition("/")
        with suppress(OSError), self._context.workspace.parent(self._path) as (folder, name):
            for other in get_close_matches(name, os.listdir(folder)[:2_000], cutoff=0.8):
                if self._context.may_read(head + slash + other):
                    return head + slash + other
        return None
