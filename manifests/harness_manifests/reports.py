"""What a harness's output can tell us, in terms that all harnesses share.

Reports become events, so each refuses a value of the wrong type when it is made.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeGuard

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
    "limit",
]

# Far above any real count or cost, and low enough that a turn's total is never infinite.
_MAX_FIGURE = 10**12


@dataclass(frozen=True)
class Session:
    """The id by which the harness resumes this conversation."""

    id: str

    def __post_init__(self) -> None:
        _require_text(self.id)


@dataclass(frozen=True)
class Prompted:
    """The person has sent a prompt in the interface, to the conversation with this id."""

    text: str
    session: str

    def __post_init__(self) -> None:
        _require_text(self.text)
        _require_text(self.session)


@dataclass(frozen=True)
class Said:
    """A piece of the model's answer, or of its reasoning."""

    text: str
    thinking: bool = False

    def __post_init__(self) -> None:
        _require_text(self.text)


@dataclass(frozen=True)
class Saying:
    """The next characters of the model's answer. A `Said` follows with all of them."""

    text: str

    def __post_init__(self) -> None:
        _require_text(self.text)


@dataclass(frozen=True)
class Used:
    """Tokens and money spent. A parser makes one with `usage_report`."""

    input_tokens: int
    """Cached or not."""
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float | None = None
    cumulative: bool = False
    """The figures cover the whole conversation, and not just what is new."""

    def __post_init__(self) -> None:
        counts = (self.input_tokens, self.cached_input_tokens, self.output_tokens)
        if not all(type(count) is int and count >= 0 for count in counts):
            raise TypeError("a token count is not a whole number")
        if self.cost_usd is not None and not _is_figure(self.cost_usd):
            raise TypeError("a cost is not a finite number")


@dataclass(frozen=True)
class StillWorking:
    """The harness goes on, so what it last reported as its result was not the end."""


@dataclass(frozen=True)
class Finished:
    """The turn succeeded, with this final answer."""

    text: str

    def __post_init__(self) -> None:
        _require_text(self.text)


@dataclass(frozen=True)
class Failed:
    """The turn failed, or must be stopped."""

    code: FailureCode
    message: str

    def __post_init__(self) -> None:
        _require_text(self.message)


Report = Session | Prompted | Said | Saying | Used | StillWorking | Finished | Failed


def api_failure(message: str, status: int | None = None) -> Failed:
    """Classify a failure by its HTTP status, or by the status that its message names."""
    if status is None and (named := re.search(r"\b(401|429)\b", message)):
        status = int(named[1])
    if status == 401:
        return Failed("key_rejected", message)
    return Failed("rate_limited" if status == 429 else "harness_failed", message)


def tool_breach(tool: str) -> Failed:
    """The failure for a tool that ran outside the bridge."""
    return Failed("breach", f"The model used {tool}, which is not a tool of the bridge.")


def usage_report(
    *,
    inputs: Sequence[object],
    cached: object,
    outputs: Sequence[object],
    costs: Sequence[object] = (),
    cumulative: bool = False,
) -> Iterator[Used]:
    """Add up a harness's raw figures. Bad ones are left out, and never fail the turn.

    A count of None is 0. If a count is anything else but a whole number, or all are None, there is
    no report. If a cost is not a number, the cost is unknown.
    """
    given = [count for count in (*inputs, cached, *outputs) if count is not None]
    if not given or not all(_is_figure(count) and count == int(count) for count in given):
        return
    amounts = [cost for cost in costs if _is_figure(cost)]
    cost = float(sum(amounts)) if costs and len(amounts) == len(costs) else None
    yield Used(
        _total(inputs),
        _total([cached]),
        _total(outputs),
        cost if _is_figure(cost) else None,
        cumulative,
    )


def value_at(value: object, *keys: str) -> object:
    """The value under `keys` in nested JSON objects, or None if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _total(counts: Sequence[object]) -> int:
    return sum(int(count) for count in counts if _is_figure(count))


def _is_figure(value: object) -> TypeGuard[float]:
    """Whether it is a number in range. NaN is in no range."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return 0 <= value <= _MAX_FIGURE


def _require_text(value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"expected text, got {type(value).__name__}")
