"""The one kind of error that a user or a host sees."""

from collections.abc import Mapping
from typing import Literal, Self

BridgeErrorCode = Literal[
    "invalid",
    "bad_policy",
    "unknown_harness",
    "no_approver",
    "no_checks",
    "no_sandbox",
    "no_credential",
    "not_found",
    "not_resumable",
    "not_pending",
    "busy",
    "conflict",
    "refused",
    "git_failed",
    "upstream_failed",
    "closed",
    "storage",
]


class BridgeError(Exception):
    """The bridge cannot do what it was asked. The message names the cause and the next step.

    The message may change between releases, and `code` does not.
    """

    code: BridgeErrorCode = "invalid"
    _flags: Mapping[str, str] = {}

    def __init__(self, *args: object, code: BridgeErrorCode | None = None) -> None:
        super().__init__(*args)
        self.code = code or self.code

    def _with_flags(self, flags: Mapping[str, str]) -> Self:
        """Note the command line's words for each Python argument that the message names."""
        self._flags = flags
        return self


class RefusalError(BridgeError):
    """The request was well formed, and the answer is no. The command line exits 1, not 2."""

    code: BridgeErrorCode = "refused"


def in_flags(error: BridgeError) -> str:
    """The message for somebody at the command line."""
    message = str(error)
    for argument, flag in error._flags.items():
        # The advice comes last, after any path that could hold the same words.
        message = flag.join(message.rsplit(argument, 1))
    return message
