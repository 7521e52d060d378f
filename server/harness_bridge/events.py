"""What happens during a run. Readers ignore types and fields that they do not know."""

import json
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal

__all__ = [
    "ApprovalDecided",
    "ApprovalRequested",
    "CheckFinished",
    "EditDiff",
    "Event",
    "Failure",
    "Notice",
    "QuestionAsked",
    "RunDiff",
    "RunFinished",
    "RunStarted",
    "Text",
    "Thinking",
    "ToolFinished",
    "ToolStarted",
    "Usage",
]


@dataclass(frozen=True, kw_only=True)
class Event:
    type: ClassVar[str]
    run: str = ""
    turn: int = 0
    seq: int = 0
    """Counts the events of a turn, from 1."""

    def to_json(self) -> str:
        """One line, as `harness run --json` prints it."""
        return json.dumps({"v": 1, "type": self.type, **asdict(self)})


@dataclass(frozen=True, kw_only=True)
class RunStarted(Event):
    type: ClassVar[str] = "run.started"
    harness: str | None
    root: str
    policy: str
    sandboxed: bool
    notices: tuple[str, ...] = ()
    """What the user should hear, such as that there is no sandbox."""


@dataclass(frozen=True, kw_only=True)
class Notice(Event):
    """Something that the bridge itself has to tell the user, after the start."""

    type: ClassVar[str] = "notice"
    text: str


@dataclass(frozen=True, kw_only=True)
class Text(Event):
    type: ClassVar[str] = "text"
    text: str


@dataclass(frozen=True, kw_only=True)
class Thinking(Event):
    type: ClassVar[str] = "thinking"
    text: str


@dataclass(frozen=True, kw_only=True)
class ToolStarted(Event):
    type: ClassVar[str] = "tool.started"
    call: int
    tool: str
    arguments: dict[str, Any]
    """As in the log: without file bodies and credentials."""


@dataclass(frozen=True, kw_only=True)
class ToolFinished(Event):
    type: ClassVar[str] = "tool.finished"
    call: int
    tool: str
    outcome: str
    """`ok`, `cancelled`, or an error code."""
    decision: str | None
    """`allow`, `ask` or `deny`. None if the call failed before the policy was asked."""
    rule: str | None
    duration_ms: float
    summary: str
    """The first line of what the model was told, if the call failed."""


@dataclass(frozen=True, kw_only=True)
class ApprovalRequested(Event):
    type: ClassVar[str] = "approval.requested"
    call: int
    id: str
    tool: str
    summary: str
    preview: str


@dataclass(frozen=True, kw_only=True)
class ApprovalDecided(Event):
    type: ClassVar[str] = "approval.decided"
    call: int
    id: str
    approved: bool
    by: str
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class QuestionAsked(Event):
    type: ClassVar[str] = "question.asked"
    call: int
    id: str
    question: str
    choices: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class EditDiff(Event):
    type: ClassVar[str] = "edit.diff"
    call: int
    paths: tuple[str, ...]
    diff: str


@dataclass(frozen=True, kw_only=True)
class CheckFinished(Event):
    type: ClassVar[str] = "check.finished"
    call: int
    argv: tuple[str, ...]
    passed: bool
    output: str


@dataclass(frozen=True, kw_only=True)
class Usage(Event):
    """What this turn used."""

    type: ClassVar[str] = "usage"
    input_tokens: int
    """All of them, cached or not."""
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """Only where the harness gives it."""


@dataclass(frozen=True, kw_only=True)
class RunDiff(Event):
    """All that a run in a worktree or a clone has changed so far, as a patch."""

    type: ClassVar[str] = "run.diff"
    diff: str


@dataclass(frozen=True)
class Failure:
    code: str
    message: str


@dataclass(frozen=True, kw_only=True)
class RunFinished(Event):
    """Always the last event of a turn, and its result."""

    type: ClassVar[str] = "run.finished"
    status: Literal["finished", "failed", "cancelled"]
    text: str = ""
    output: Any = None
    """The value that matched the run's schema, if it had one."""
    changed_files: tuple[str, ...] = ()
    denied: int = 0
    """How many calls were refused."""
    error: Failure | None = None
