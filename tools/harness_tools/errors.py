"""The one kind of error that a model sees."""

from typing import Literal

ErrorCode = Literal[
    "denied",
    "approval_pending",
    "outside_root",
    "not_found",
    "exists",
    "not_read",
    "stale",
    "no_match",
    "ambiguous",
    "too_large",
    "invalid",
    "timeout",
    "failed",
]


class ToolError(Exception):
    """A call did not succeed. The message says what happened, then what to do next."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code: ErrorCode = code
        self.message = message

    def __str__(self) -> str:
        return f"error[{self.code}]: {self.message}"
