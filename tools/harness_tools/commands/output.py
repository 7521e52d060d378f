"""What a command prints: its beginning on disk, its end in memory, and a count of the rest."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.results import PAGE_BYTES, PAGE_LINES

KEPT_BYTES = 64 * 1024 * 1024

# The rest of a result is for the changed files and the hints.
_ROOM_BYTES, _ROOM_LINES = PAGE_BYTES - 5_000, PAGE_LINES - 20
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")


class CommandOutput:
    """The output of one command, readable by byte offset in pieces that fit a result."""

    def __init__(self, folder: Path, job: int) -> None:
        self.size = 0
        self._job, self._stored, self._tail = job, 0, b""
        # It has no name, so nobody else can open it and nothing is left if we are killed. Short
        # output stays in memory, so that the commands we remember hold no descriptor.
        self._file = tempfile.SpooledTemporaryFile(_ROOM_BYTES, dir=str(folder), buffering=0)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def add(self, chunk: bytes) -> None:
        if self._stored == self.size < KEPT_BYTES:
            with suppress(OSError):  # a full disk ends the stored part early, which is stated
                self._file.seek(self._stored)
                self._stored += self._file.write(chunk[: KEPT_BYTES - self._stored])
        self.size += len(chunk)
        self._tail = (self._tail + chunk)[-_ROOM_BYTES:]

    def ending(self) -> str:
        return _readable(self._tail)

    def since(self, start: int, *, final: bool) -> tuple[str, int]:
        """All from `start`, or its head and tail. Also returns where the next reading starts."""
        end = self.size if final else self.size - _unfinished(self._tail)
        whole = self._read(start, min(end - start, _ROOM_BYTES + 1))
        if len(_fit(whole, 1)) == end - start:
            return _readable(whole), end
        head = _fit(whole, 1 / 3)
        tail = self._tail[: len(self._tail) - (self.size - end)]
        tail = _fit(tail[max(len(tail) - (end - start - len(head)), 0) :], 2 / 3, from_end=True)
        cut = self._cut_note(start + len(head), end - len(tail))
        return "\n".join([_readable(head).removesuffix("\n"), cut, _readable(tail)]), end

    def page(self, start: int) -> str:
        if start > self.size:
            raise ToolError("invalid", f"The output has only {self.size:,} bytes. Lower offset.")
        data = _fit(self._read(start, _ROOM_BYTES + 1), 1)
        end, text = start + len(data), _readable(data)
        return text if end == self.size else f"{text}\n{self._cut_note(end, self.size)}"

    def _cut_note(self, start: int, end: int) -> str:
        tail_start = self.size - len(self._tail)
        follow = start if start < self._stored else max(start, tail_start)
        note = f"[{end - start:,} bytes are not shown. Call cmd_poll with id={self._job}, "
        note += f"offset={follow}."
        if self._stored < tail_start:
            note += f" Only the first {self._stored:,} bytes and the end are kept."
        return f"{note}]"

    def _read(self, start: int, length: int) -> bytes:
        if (into_tail := start - (self.size - len(self._tail))) >= 0:
            return self._tail[into_tail : into_tail + length]
        self._file.seek(start)
        return self._file.read(length)


def _fit(data: bytes, share: float, *, from_end: bool = False) -> bytes:
    """As much of one end as fits a share of a result: whole lines, or else whole characters."""
    room, length = int(_ROOM_BYTES * share), len(data)
    while True:
        part = data[len(data) - length :] if from_end else data[:length]
        size = len(part.decode(errors="replace").encode())  # a bad byte becomes three
        excess = max(size / room, part.count(b"\n") / (_ROOM_LINES * share))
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


def _readable(data: bytes) -> str:
    """Output as text, without colours and with only the last state of a redrawn line."""
    lines = _TERMINAL_CODES.sub("", data.decode(errors="replace")).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
