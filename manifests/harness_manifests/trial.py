"""The set-up in which `harness verify` tries a recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

MADE_UP_KEY = "made-up-key"


@dataclass(frozen=True, kw_only=True)
class Trial:
    files: Mapping[str, str]
    """A home that is signed in to the scripted model and allows every native tool.

    Each of its hooks, servers and plugins leaves a file in `traces` if it starts.
    """
    instruction_files: Sequence[str]
    """Files in that home which the harness would put before the model."""
    native_calls: Sequence[tuple[str, Mapping[str, Any] | str]]
    """Tools and their arguments. Each call leaves a file in `traces`, or reads `secret`."""
