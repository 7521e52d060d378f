"""What a host's `verify` function is shown."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """The model's work on a turn, once all its commands have ended and the checks have passed."""

    run: str
    turn: int
    number: int
    """Counts the attempts of the turn, from 1."""
    root: Path
    """Where the run works, which may be a worktree."""
    text: str
    """The model's last message."""
    output: Any
    """The value that matched the run's schema, if it has one."""
    changed_files: tuple[str, ...]
    diff: bytes
    """What the turn has changed so far, as a patch."""
