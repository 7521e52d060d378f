"""What a harness's stream can tell us, in terms that all harnesses share."""

import re
from dataclasses import dataclass
from typing import Literal

FailureCode = Literal[
    "launch_failed",
    "no_model",
    "not_signed_in",
    "key_rejected",
    "rate_limited",
    "harness_failed",
    "crashed",
    "not_connected",
    "breach",
]


@dataclass(frozen=True)
class Session:
    """The id by which the harness resumes this conversation."""

    id: str


@dataclass(frozen=True)
class Said:
    text: str
    thinking: bool = False


@dataclass(frozen=True)
class Used:
    input_tokens: int
    """Cached or not."""
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float | None = None
    cumulative: bool = False
    """The figures cover the whole conversation, and not just what is new."""


@dataclass(frozen=True)
class Working:
    """The harness goes on, so what it last reported as its result was not the end."""


@dataclass(frozen=True)
class Finished:
    text: str


@dataclass(frozen=True)
class Failed:
    code: FailureCode
    message: str


Report = Session | Said | Used | Working | Finished | Failed


def api_failure(message: str, status: int | None = None) -> Failed:
    """Classify a failure by its HTTP status, or by the status that its message names."""
    if status is None and (named := re.search(r"\b(401|429)\b", message)):
        status = int(named[1])
    if status == 401:
        return Failed("key_rejected", message)
    return Failed("rate_limited" if status == 429 else "harness_failed", message)


def executed(tool: str) -> Failed:
    return Failed("breach", f"The model used {tool}, which is not a tool of the bridge.")
