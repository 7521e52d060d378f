"""What a call returns, and how it is kept below every harness's own cut."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from harness_tools.errors import ErrorCode

MAX_BYTES = 30_000
MAX_LINES = 1_900

# What a tool may fill, leaving room for its heading and for the note on how to get the rest.
PAGE_BYTES = MAX_BYTES - 1_500
PAGE_LINES = MAX_LINES - 20


@dataclass(frozen=True, slots=True)
class Image:
    data: bytes
    mime_type: str


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    images: tuple[Image, ...] = ()
    error: ErrorCode | None = None
    """Set by the gate. A tool raises `ToolError` instead."""


def valid_unicode(text: str) -> str:
    """Spell out lone surrogates, which stand for undecodable bytes and cannot be sent as JSON."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def clip(text: str, max_bytes: int) -> str:
    """The longest beginning of `text` that fits, cut between characters."""
    return text[:max_bytes].encode("utf-8", "backslashreplace")[:max_bytes].decode(errors="ignore")


def bounded(text: str) -> str:
    """Valid Unicode within both limits. Tools page their own output; this is the backstop."""
    text = valid_unicode(text)
    if len(text.encode()) <= MAX_BYTES and text.count("\n") < MAX_LINES:
        return text
    kept = "\n".join(clip(text, PAGE_BYTES).split("\n")[:PAGE_LINES])
    return f"{kept}\n[Cut here: {len(text) - len(kept):,} more characters. Ask for a smaller part.]"


def page(lines: Iterable[str], offset: int = 0, limit: int | None = None) -> str:
    """As many lines from `offset` as fit, with a note on how to get the rest."""
    kept: list[str] = []
    room = PAGE_BYTES
    for line in islice(lines, offset, None):
        size = len(line.encode("utf-8", "backslashreplace")) + 1
        if len(kept) >= min(limit or PAGE_LINES, PAGE_LINES) or (kept and size > room):
            kept.append(f"[More follows. Repeat the call with offset={offset + len(kept)}.]")
            break
        kept.append(line if size <= room else f"{clip(line, room)} [line cut]")
        room -= size
    return "\n".join(kept)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def withheld(number: int) -> str:
    """The closing line of a result from which unreadable paths were left out."""
    return f"\n[{count(number, 'path')} left out: the policy hides them.]" if number else ""
