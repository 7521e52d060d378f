"""What a call returns, and how it is kept below every harness's own cut."""

from dataclasses import dataclass

from harness_tools.errors import ErrorCode

MAX_BYTES = 30_000
MAX_LINES = 1_900

# What a tool may fill, leaving room for its heading and for the note on how to get the rest.
PAGE_BYTES = MAX_BYTES - 1_500
PAGE_LINES = MAX_LINES - 20


@dataclass(frozen=True, slots=True)
class Image:
    """An image in a result."""

    data: bytes
    mime_type: str


@dataclass(frozen=True, slots=True)
class Result:
    """What a call returns to the model: text, and any images."""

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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def withheld(number: int) -> str:
    """The closing line of a result from which unreadable paths were left out."""
    return f"\n[{count(number, 'path')} left out: the policy hides them.]" if number else ""
