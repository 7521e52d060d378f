"""A recipe as a run keeps it, so that later turns do not depend on its file."""

from dataclasses import dataclass

from harness_bridge.base.require import Require


@dataclass(frozen=True, kw_only=True)
class TaskRecipe:
    """Instructions, requirements and rules for one kind of task."""

    name: str
    path: str
    text: str
    """The whole file, from which each turn compiles the rules."""
    instructions: str
    is_read_only: bool
    require: Require
    checks_if_any: bool
    """The project's checks must pass, but it may have none."""
