"""What a command prints: its beginning on disk, its end in memory, and a count of the rest."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.results import PAGE_BYTES, PAGE_LINES

KEPT_BYTES = 64 * 1024 * 1024

# The rest of a result is for the changed files and the hints.
_ROOM_BYTES, _ROOM_LINES = PAGE_BYTES - 5_000, PAGE_LINES - 20
# What a model gets unasked. A verdict usually stands at the end.
_HEAD_BYTES, _END_BYTES = 2_000, 6_000
_MAX_HELD_BYTES = 64 * 1024
_PIECE_BYTES = 256 * 1024
_TERMINAL_CODES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")


class CommandOutput:
    """The output of one command, readable by byte offset in pieces that fit a result.

    Colours and the earlier states of a redrawn line are dropped as they arrive, so they take no
    room. Without a `job` it holds a selection of lines, which cmd_poll cannot page through.
    """

    def __init__(self, folder: Path, job: int | None) -> None:
        self.folder, self._job = folder, job
        self._size, self._stored, self._tail = 0, 0, b""
        self._held = b""
        """The last line, until it ends or is asked for. It may yet be redrawn."""
        # It has no name, so nobody else can open it and nothing is left if we are killed. Short
        # output stays in memory, so that the commands we remember hold no descriptor.
        self._file = tempfile.SpooledTemporaryFile(_ROOM_BYTES, dir=str(folder), buffering=0)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def add(self, chunk: bytes) -> None:
        data = self._held + chunk
        if b"\x1b" in data:
            data = _TERMINAL_CODES.sub(b"", data)
        lines, newline, held = data.rpartition(b"\n")
        if b"\r" in lines:
            first, *rest = lines.split(b"\n")
            # A carriage return has to stay where the line's beginning is stored already.
            first = _last_state(first) if self._tail[-1:].strip(b"\n") else _folded(first)
            lines = b"\n".join([first, *map(_folded, rest)])
        self._store(lines + newline)
        self._held = _last_state(held)
        if len(self._held) > _MAX_HELD_BYTES:
            self.settle()

    def settle(self) -> int:
        """Take the last line as it is now. Returns the size of the output."""
        self._store(self._held)
        self._held = b""
        return self._size

    def _store(self, data: bytes) -> None:
        if self._stored == self._size < KEPT_BYTES:
            with suppress(OSError):  # a full disk ends the stored part early, which is stated
                self._file.seek(self._stored)
                self._stored += self._file.write(data[: KEPT_BYTES - self._stored])
        self._size += len(data)
        self._tail = (self._tail + data)[-_ROOM_BYTES:]

    def ending(self) -> str:
        return _readable(self._tail + self._held)

    def since(self, start: int, *, final: bool) -> tuple[str, int]:
        """All from `start`, or its head and its end. Also returns where the next reading starts."""
        end = self.settle() - (0 if final else _unfinished(self._tail))
        whole = self._read(start, min(end - start, _HEAD_BYTES + _END_BYTES + 1))
        if len(_fit(whole, _HEAD_BYTES + _END_BYTES)) == end - start:
            return _readable(whole), end
        head = _fit(whole, _HEAD_BYTES)
        tail = self._tail[: len(self._tail) - (self._size - end)]
        tail = _fit(
            tail[max(len(tail) - (end - start - len(head)), 0) :], _END_BYTES, from_end=True
        )
        cut = self._cut_note(start + len(head), end - len(tail))
        return "\n".join([_readable(head).removesuffix("\n"), cut, _readable(tail)]), end

    def page(self, start: int) -> str:
        self._check_offset(start)
        data = _fit(self._read(start, _ROOM_BYTES + 1), _ROOM_BYTES)
        end, text = start + len(data), _readable(data)
        return text if end == self._size else f"{text}\n{self._cut_note(end, self._size)}"

    def last_lines(self, number: int) -> str:
        """The last lines, or as many of them as fit."""
        self.settle()
        whole = self._size == len(self._tail) and _fit(self._tail, _ROOM_BYTES) == self._tail
        data = self._tail if whole else _fit(self._tail, _ROOM_BYTES, from_end=True)
        lines = _readable(data).removesuffix("\n").split("\n")
        if len(lines) < number and not whole:
            return "\n".join([self._cut_note(0, self._size - len(data)), *lines])
        return "\n".join(lines[-number:])

    def pieces(self, start: int) -> Iterator[bytes]:
        """All that is kept from `start` up to now."""
        self._check_offset(start)
        stored, tail, tail_start = self._stored, self._tail, self._size - len(self._tail)
        for at in range(start, min(stored, tail_start), _PIECE_BYTES):
            yield self._read(at, min(_PIECE_BYTES, tail_start - at))
        if stored < tail_start:
            yield b"\n"
        yield tail[max(start - tail_start, 0) :]

    @property
    def loss(self) -> str:
        """A sentence on what is not kept, if anything is not."""
        is_whole = self._stored >= self._size - len(self._tail)
        return "" if is_whole else f"Only the first {self._stored:,} bytes and the end are kept."

    def _check_offset(self, start: int) -> None:
        if start > self.settle():
            raise ToolError("invalid", f"The output has only {self._size:,} bytes. Lower offset.")

    def _cut_note(self, start: int, end: int) -> str:
        note = f"{end - start:,} bytes are not shown."
        if self._job is None:
            return f"[{note} Narrow grep.]"
        follow = start if start < self._stored else max(start, self._size - len(self._tail))
        note += f" Call cmd_poll with id={self._job}, offset={follow}. {self.loss}"
        return f"[{note.rstrip()}]"

    def _read(self, start: int, length: int) -> bytes:
        if (into_tail := start - (self._size - len(self._tail))) >= 0:
            return self._tail[into_tail : into_tail + length]
        self._file.seek(start)
        return self._file.read(length)


def _fit(data: bytes, room: int, *, from_end: bool = False) -> bytes:
    """As much of one end as fits in `room` bytes: whole lines, or else whole characters."""
    length, room_lines = len(data), min(room // 5, _ROOM_LINES)
    while True:
        part = data[len(data) - length :] if from_end else data[:length]
        size = len(part.decode(errors="replace").encode())  # a bad byte becomes three
        excess = max(size / room, part.count(b"\n") / room_lines)
        if excess <= 1:
            break
        length = min(int(length / excess), length - 1)
    if length == len(data) and not from_end:
        return part
    if from_end:
        return part[part.find(b"\n", 0, length // 2) + 1 :].lstrip(bytes(range(0x80, 0xC0)))
    return part[: part.rfind(b"\n", length // 2) + 1 or length - _unfinished(part)]


def _unfinished(data: bytes) -> int:
    """How many bytes at the end begin a character that is not complete."""
    begun = rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z"
    return len(match[0]) if (match := re.search(begun, data[-3:])) else 0


def _last_state(line: bytes) -> bytes:
    """A line from where it was last redrawn, with that carriage return."""
    drawn = line.rstrip(b"\r")
    return line[max(drawn.rfind(b"\r"), 0) : len(drawn) + 1]


def _folded(line: bytes) -> bytes:
    return line.rstrip(b"\r").rpartition(b"\r")[2]


def _readable(data: bytes) -> str:
    """Output as text. A line that was read while it was being drawn still needs folding."""
    lines = _TERMINAL_CODES.sub(b"", data).split(b"\n")
    return b"\n".join(map(_folded, lines)).decode(errors="replace")
