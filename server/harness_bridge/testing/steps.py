"""What a scripted model can do in reply to one request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Say:
    """Reply with text. Alone in a step, it ends the turn."""

    text: str


@dataclass(frozen=True)
class Call:
    """Call one of the bridge's tools, under whatever name the harness offers it."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class NativeCall:
    """Call a tool by its exact name, whether it is offered or not. Text is free-form input."""

    tool: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)


@dataclass(frozen=True)
class Fail:
    """Answer this request, and every later one, with an HTTP error."""

    status: int


@dataclass(frozen=True)
class Stall:
    """Do not answer until the model is closed."""


Part = Say | Call | NativeCall
Step = Part | Sequence[Part] | Fail | Stall
