"""Between a file's bytes and its text, in a way that gives back every byte that was not edited."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from harness_tools.text.alignment import opcodes

_SNIFFED_BYTES = 8_000  # as far as git looks for a NUL
_SAMPLE_BYTES = 64 * 1024
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark begins it
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_DECLARATION = re.compile(rb"(?:.*\n)??[ \t]*(?:#|<\?xml).*?coding[:=][ \t\"']*([-\w.]+)")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_UNDECODABLE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Encoding:
    """How a file stores its text: the codec, and the byte order mark if it has one."""

    codec: str
    bom: bytes = b""
    guessed: bool = False

    @property
    def wide(self) -> bool:
        """Whether a line feed takes more than one byte."""
        return self.codec.startswith(("utf-16", "utf-32"))

    @property
    def errors(self) -> str:
        """Carries bytes that mean nothing in this encoding through a `str` unharmed."""
        return "surrogatepass" if self.wide else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec, self.errors)

    def __str__(self) -> str:
        name = f"{self.codec.upper()} with BOM" if self.bom else self.codec.upper()
        return f"{name} (a guess)" if self.guessed else name


UTF8 = Encoding("utf-8")


def detect(data: bytes, *, complete: bool = True) -> Encoding | None:
    """The encoding of a file, or None if it is binary. An incomplete `data` is its beginning."""
    for encoding in _candidates(data if complete else data[: data.rfind(b"\n") + 1] or data):
        if encoding == UTF8 or not complete:
            return encoding
        with suppress(UnicodeError):
            text = encoding.decode(data)
            if "\0" not in text[:_SNIFFED_BYTES] and encoding.encode(text) == data:
                return encoding
    return None


def is_utf8(data: bytes) -> bool:
    """Whether `data` is valid UTF-8. If not, `detect` may have to guess, which is slow."""
    return data.isascii() or len(data.decode(errors="ignore").encode()) == len(data)


def _candidates(data: bytes) -> Iterator[Encoding]:
    for bom, codec in _BOMS.items():
        if data.startswith(bom):
            yield Encoding(codec, bom)
    head = data[:_SNIFFED_BYTES]
    if b"\0" in head:
        for codec, low, high in (("utf-16-le", 0, 1), ("utf-16-be", 1, 0)):
            mostly_ascii = len(head) >= 8 and head[high::2].count(0) > 0.4 * len(head)
            if mostly_ascii and not re.search(rb"[\0-\x08\x0e-\x1f]\0", head[low:] + b"\0"):
                yield Encoding(codec, guessed=True)
        return
    if not data.isascii() and _is_mostly_utf8(data):
        yield UTF8
    if declared := _declared(head):
        yield declared
    if data.isascii():
        yield UTF8
    yield from _legacy_guesses(data)
    yield Encoding("ascii", guessed=True)


def _is_mostly_utf8(data: bytes) -> bool:
    """A stray byte does not make the rest of a file something else."""
    readable = data.decode(errors="ignore")
    stray = len(data) - len(readable.encode())
    return len(readable) - len(readable.encode("ascii", "ignore")) >= stray


def _declared(head: bytes) -> Encoding | None:
    if b"coding" in head[:300] and (declaration := _DECLARATION.match(head[:300])):
        with suppress(LookupError, UnicodeError):
            codec = codecs.lookup(declaration[1].decode()).name
            if "a\n+\\".encode(codec) == b"a\n+\\":
                return Encoding(codec)
    return None


def _legacy_guesses(data: bytes) -> Iterator[Encoding]:
    first = _HIGH_RUN.search(data)
    start = data.rfind(b"\n", 0, first.start() if first else 0) + 1
    sample = data[start : data.find(b"\n", start + _SAMPLE_BYTES) + 1 or None]
    # Western text has an accent here and there, which is too little for a detector to go by.
    runs = [len(run) for run in _HIGH_RUN.findall(sample[:_SAMPLE_BYTES])]
    if sum(runs) < 8 or sum(runs) < 1.5 * len(runs):
        yield Encoding("cp1252", guessed=True)
    from charset_normalizer import from_bytes

    for match in from_bytes(sample):
        encoding = Encoding(codecs.lookup(match.encoding).name, guessed=True)
        if "a\n".encode(encoding.codec) == b"a\n":
            yield encoding


def split_lines(text: str) -> list[str]:
    """Lines with their ends. As in git, only a line feed ends a line."""
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])


def line_end(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else ""


def without_end(line: str) -> str:
    return line.removesuffix(line_end(line))


def usual_line_end(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def as_read(text: str) -> str:
    """Text as fs_read delivers it: LF line ends, and U+FFFD for each undecodable byte."""
    text = text.replace("\r\n", "\n")
    return text if text.isascii() else _UNDECODABLE.sub("\ufffd", text)


def rewrite(original: str, new: str, usual_end: str) -> str:
    """A model's replacement for `original`, with the line ends and bytes that reading hid.

    Unchanged lines keep their bytes, and other lines end as their neighbours do.
    """
    if "\r" in new or (usual_end == "\n" and as_read(original) == original):
        return new
    old_lines, new_lines = split_lines(original), split_lines(new)
    result: list[str] = []
    for tag, i1, i2, j1, j2 in opcodes([as_read(line) for line in old_lines], new_lines):
        if tag == "equal":
            result += old_lines[i1:i2]
            continue
        for row, line in enumerate(new_lines[j1:j2], i1):
            neighbour = old_lines[max(min(row, i2 - 1), 0)] if old_lines else ""
            result.append(line.replace("\n", line_end(neighbour) or usual_end))
    return "".join(result)
