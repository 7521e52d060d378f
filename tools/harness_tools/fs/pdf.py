"""The text of a PDF, by page. A process of its own parses it, under limits of time and memory."""

import json
import os
import sys
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import anyio
from anyio.lowlevel import RunVar
from anyio.streams.buffered import BufferedByteReceiveStream

from harness_tools.errors import ToolError
from harness_tools.process.spawning import folders_outside, spawn
from harness_tools.results import PAGE_BYTES, PAGE_LINES, Result, clip, count, valid_unicode
from harness_tools.text.encodings import is_utf8
from harness_tools.text.quoting import quoted
from harness_tools.tool import Context

_MAX_FILE_MB = 100
_MAX_MEMORY_MB = 512
_MAX_S = 20
_AT_ONCE = 2
_MAX_PAGES = 100
_PARSERS: RunVar[anyio.Semaphore] = RunVar("pdf_parsers")
_NO_TEXT = "It may be a scan or a drawing, and text in images is not recognised."


class PageRange(NamedTuple):
    """The arguments of fs_read, which here count pages, and characters of the first."""

    offset: int
    limit: int | None
    column: int


class _Excerpt:
    """The pages that one result holds, as they arrive."""

    def __init__(self, column: int) -> None:
        self.total = 0
        self.next, self.column = 0, column
        """The page, and the character in it, at which the next call would begin."""
        self.lines: list[str] = []
        self.room, self.has_text = PAGE_BYTES, False

    def add(self, text: str | None) -> bool:
        """Take the next page, which is None if it is broken. Returns whether it fitted whole."""
        heading = f"[Page {self.next} of {self.total}"
        if not text:
            heading += " cannot be read: it is damaged" if text is None else " has no text"
        rows = (text or "").split("\n")[: max(PAGE_LINES - len(self.lines) - 1, 0)]
        piece = clip("\n".join(rows), max(self.room - len(heading), 0))
        is_whole = piece == (text or "") and len(heading) < self.room
        if not is_whole and self.lines:
            return False
        self.lines += [f"{heading}]", *(piece.split("\n") if piece else ())]
        self.room -= len(heading) + len(piece.encode()) + 3
        self.has_text |= text != ""
        self.next, self.column = (
            (self.next + 1, 1) if is_whole else (self.next, self.column + len(piece))
        )
        return is_whole

    def text(self) -> str:
        notes = [] if self.has_text else [f"[This part of the PDF has no text. {_NO_TEXT}]"]
        if self.column > 1:
            place = f"offset={self.next}, column={self.column}"
            notes.append(f"[Page {self.next} goes on. Repeat the call with {place}.]")
        elif self.next <= self.total:
            notes.append(f"[More pages follow. Repeat the call with offset={self.next}.]")
        return "\n".join([*self.lines, *notes])


def is_pdf(path: str, data: bytes) -> bool:
    """Whether a file that begins with `data` is a PDF, and not a text about one."""
    if path[-4:].lower() == ".pdf":
        return data.find(b"%PDF-", 0, 1_024) >= 0  # some servers put a few bytes before the mark
    return data.startswith(b"%PDF-") and not is_utf8(data[:1_024])


async def read_pdf(
    context: Context, path: str, file: BinaryIO, size: int, wanted: PageRange
) -> Result:
    """As many pages as fit a result and the time. A page that stops the parser ends the result."""
    name = quoted(path)
    if size > _MAX_FILE_MB * 1024 * 1024:
        raise ToolError(
            "too_large", f"{name} is a PDF of over {_MAX_FILE_MB} MB. Use a part of it."
        )
    if (parsers := _PARSERS.get(None)) is None:
        _PARSERS.set(parsers := anyio.Semaphore(_AT_ONCE))
    excerpt, fault = _Excerpt(wanted.column), "time"
    with anyio.move_on_at(context.deadline):
        async with parsers:
            with anyio.move_on_after(_MAX_S):
                fault = await _parse(context.workspace.root, file, wanted, excerpt)
    if excerpt.lines:
        return Result(excerpt.text())
    raise _refusal(name, fault, excerpt)


async def _parse(root: Path, file: BinaryIO, wanted: PageRange, excerpt: _Excerpt) -> str:
    """Fill the excerpt. Returns what stopped the parser, if anything did."""
    job = {
        "descriptor": file.fileno(),
        "offset": wanted.offset,
        "pages": min(wanted.limit or _MAX_PAGES, _MAX_PAGES),
        "skip": wanted.column - 1,
        "characters": PAGE_BYTES,
        "memory": _MAX_MEMORY_MB * 1024 * 1024,
        "seconds": _MAX_S + 5,
        # An isolated interpreter would miss packages in the user's own site or on PYTHONPATH.
        "packages": folders_outside(root, os.pathsep.join(sys.path)),
    }
    argv = [sys.executable, "-I", str(Path(__file__).with_name("pdf_parser.py")), json.dumps(job)]
    async with spawn(argv, cwd=Path("/"), env={"PATH": ""}, pass_fds=[file.fileno()]) as process:
        assert process.stdout is not None
        lines = BufferedByteReceiveStream(process.stdout)
        while True:
            try:
                said: dict[str, Any] = json.loads(await lines.receive_until(b"\n", 16 * PAGE_BYTES))
            except anyio.IncompleteRead:
                return "died"
            if "end" in said:
                return str(said["end"])
            if "total" in said:
                excerpt.total, excerpt.next = said["total"], said["first"]
            elif not excerpt.add(said["text"] and valid_unicode(said["text"])):
                return ""


def _refusal(name: str, fault: str, excerpt: _Excerpt) -> ToolError:
    part, advice = name, "Ask the user for its text in another form."
    if excerpt.next:
        part = f"Page {excerpt.next} of {name}"
    if 0 < excerpt.next < excerpt.total:
        advice = f"Go on with offset={excerpt.next + 1}."
    match fault:
        case "time":
            return ToolError("timeout", f"{part} takes too long to read. {advice}")
        case "memory":
            return ToolError("too_large", f"{part} unpacks to more than can be read. {advice}")
        case "encrypted":
            return ToolError(
                "invalid", f"{name} is an encrypted PDF. Ask the user for a copy with no password."
            )
        case "broken":
            return ToolError("invalid", f"{name} is a damaged PDF. Ask the user for another copy.")
        case "column":
            return ToolError("invalid", f"{part} is shorter than that column. Begin earlier.")
        case "":
            pages = count(excerpt.total, "page")
            advice = "offset counts pages here. Begin earlier." if excerpt.total else advice
            return ToolError("invalid", f"{name} is a PDF of {pages}. {advice}")
        case _:
            return ToolError("failed", f"{part} ended the PDF reader. {advice}")
