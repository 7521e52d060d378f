"""One page of numbered lines out of a text of any size, in flat memory."""

import codecs
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain

from harness_tools.results import PAGE_BYTES, PAGE_LINES, clip
from harness_tools.text.encodings import UTF8, Encoding, as_read
from harness_tools.workspace.stamps import END, Position


@dataclass(frozen=True, slots=True)
class FilePage:
    """The numbered lines that one fs_read returns, and the part of the file that they cover."""

    text: str
    start: Position
    end: Position
    """Where the next page would begin, or `END`."""


class FilePager:
    """Cuts pages out of a text that is read in chunks."""

    def __init__(self, chunks: Callable[[], Iterable[bytes]], encoding: Encoding) -> None:
        """Each call of `chunks` yields the same pieces of the file again, without its BOM."""
        self._source, self._encoding = chunks, encoding
        self._feeds: list[int] = []  # in each chunk, once counted

    def count_lines(self) -> int:
        self._feeds, unended = [], False
        for chunk in self._chunks():
            self._feeds.append(chunk.count(b"\n"))
            unended = not chunk.endswith(b"\n") if chunk else unended
        return sum(self._feeds) + unended

    def page(self, line: int, column: int, limit: int | None) -> FilePage | None:
        """The page that begins at a line and column, or None if the text has no such place."""
        encoding = UTF8 if self._encoding.wide else self._encoding
        pieces = codecs.iterdecode(self._from_line(line), encoding.codec, encoding.errors)
        window = _window(pieces, column - 1)
        if not window:
            return None
        most = min(limit or PAGE_LINES, PAGE_LINES)
        lines = as_read(window).removesuffix("\n").split("\n", most)
        numbered = [f"{number}\t{text}" for number, text in enumerate(lines[:most], line)]
        text = "\n".join(numbered)
        if len(text.encode()) > PAGE_BYTES:
            sizes = list(accumulate(len(row.encode()) + 1 for row in numbered))
            numbered = numbered[: bisect_right(sizes, PAGE_BYTES)]
            if not numbered:
                piece = clip(lines[0], PAGE_BYTES - 100)
                return FilePage(f"{line}\t{piece}", (line, column), (line, column + len(piece)))
            text = "\n".join(numbered)
        end = END if len(numbered) == len(lines) else (line + len(numbered), 1)
        return FilePage(text, (line, column), end)

    def _chunks(self) -> Iterable[bytes]:
        """The text's chunks, in an encoding in which a line feed is a single byte."""
        if not self._encoding.wide:
            return self._source()
        pieces = codecs.iterdecode(self._source(), self._encoding.codec, "replace")
        return (piece.encode() for piece in pieces)

    def _from_line(self, line: int) -> Iterator[bytes]:
        chunks, skip = iter(self._chunks()), line - 1
        for index, chunk in enumerate(chunks):
            feeds = self._feeds[index] if index < len(self._feeds) else chunk.count(b"\n")
            if feeds >= skip:
                return chain([chunk.split(b"\n", skip)[-1]], chunks)
            skip -= feeds
        return iter(())


def _window(pieces: Iterable[str], skip: int) -> str:
    """More text than a page holds, or else all that is left, after `skip` characters of a line."""
    window = ""
    for piece in pieces:
        if piece.find("\n", 0, skip) >= 0:
            return ""
        window += piece[skip : skip + 2 * PAGE_BYTES]
        skip = max(skip - len(piece), 0)
        if len(window) >= 2 * PAGE_BYTES:
            break
    return window
