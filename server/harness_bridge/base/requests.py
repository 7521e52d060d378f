"""What a person is asked, and what they answer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeGuard, get_args

Span = Literal["once", "run", "always"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """An approval or a question. All its text may come from the model: escape it for display."""

    id: str
    kind: Literal["approval", "question"]
    run: str
    call: int
    tool: str
    summary: str
    """One line about the change, or the question."""
    preview: str = ""
    format: Literal["diff", "text"] = "text"
    reasons: tuple[str, ...] = ()
    """The rules that ask."""
    remembers: tuple[str, ...] = ()
    """What an approval for the run or for always would cover. Empty if it only counts once."""
    remembers_folder: tuple[str, ...] = ()
    """What it would cover if given for the whole folder. Empty if there is no such folder."""
    choices: tuple[str, ...] = ()
    """The answers that a question suggests."""
    remembers_prefix: tuple[str, ...] = ()
    """What it would cover if given for a command's prefix. Empty if there is no safe prefix."""
    category: str | None = None
    """That of the first action that is asked about, as a policy names it. None for a question."""
    paths: tuple[str, ...] = ()
    """The files that are asked about, relative to the root. Those outside it have full paths."""
    argv: tuple[str, ...] = ()
    """The command that is asked about."""
    host: str | None = None


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The answer to a request. Make one with `allow`, `deny` or `reply`."""

    approved: bool
    span: Span = "once"
    folder: bool = False
    """Remember the request's folder, not only its files."""
    text: str | None = None
    """The reason for a denial, or the reply to a question. The model receives it."""
    by: str = "host"
    """Who answered, for the log."""
    prefix: bool = False
    """Remember the command's prefix, with any further arguments."""

    @classmethod
    def allow(
        cls, span: Span = "once", *, folder: bool = False, by: str = "host", prefix: bool = False
    ) -> Self:
        return cls(approved=True, span=span, folder=folder, by=by, prefix=prefix)

    @classmethod
    def deny(cls, reason: str | None = None, *, by: str = "host") -> Self:
        return cls(approved=False, text=reason, by=by)

    @classmethod
    def reply(cls, text: str, *, by: str = "host") -> Self:
        return cls(approved=True, text=text, by=by)


Approver = Callable[[Request], Awaitable[Answer | None]]
"""Answers a request, or returns None to leave it in the queue. It is cancelled if the answer
comes from elsewhere or the call's time runs out."""

Answering = Approver | Literal["queue", "deny"]


def answers(answer: object, request: Request) -> TypeGuard[Answer]:
    """Whether this is a well-formed answer of the kind that the request needs."""
    return (
        isinstance(answer, Answer)
        and isinstance(answer.approved, bool)
        and answer.span in get_args(Span)
        and isinstance(answer.text, str | None)
        and isinstance(answer.by, str)
        and isinstance(answer.prefix, bool)
        # The reply "no" to an approval must not count as a yes.
        and not (request.kind == "approval" and answer.approved and answer.text is not None)
    )


def why_no_prefix(request: Request) -> str:
    """Why `remembers_prefix` is empty."""
    if not request.remembers:
        return "This request can only be approved once."
    if request.tool != "cmd_run" or not request.remembers[0].startswith("command "):
        return "Only a command has a prefix."
    return (
        "This command has no prefix that is safe to remember. A shell, an interpreter or a "
        "program that runs whatever follows would allow anything, and so would one such as git "
        "without a subcommand right after it. A very long command has none either."
    )


def brief(remembered: Sequence[str]) -> str:
    """What an approval would remember, in a line. The request itself names every path."""
    more = f" and {len(remembered) - 3:,} more" if len(remembered) > 3 else ""
    return ", ".join(remembered[:3]) + more
