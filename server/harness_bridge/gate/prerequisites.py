"""Tools that a host wants called, in order, before anything is changed."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from harness_bridge.errors import BridgeError
from harness_policy import Action, Category
from harness_tools.errors import ToolError

# A command counts as a write, since it can make one.
_HELD_BACK = (Category.WRITE, Category.DELETE, Category.COMMAND, Category.COMMIT)
_KEY = "calls_before_write"


class Prerequisites:
    """What remains is kept in the run's memory, so a later turn goes on from there."""

    def __init__(self, memory: dict[str, Any]) -> None:
        self._memory = memory

    def require(self, tools: Sequence[str], offered: Collection[str]) -> None:
        if missing := [tool for tool in tools if tool not in offered]:
            raise BridgeError(f"{missing[0]} is to be called first, but is not offered. Check it.")
        if tools:
            self._memory.setdefault(_KEY, list(tools))

    def enforce(self, tool: str, actions: Iterable[Action]) -> None:
        remaining = self._memory.get(_KEY)
        if remaining and remaining[0] != tool and any(a.category in _HELD_BACK for a in actions):
            order = ", then ".join(remaining)
            raise ToolError("denied", f"Nothing may be changed yet. First call {order}.")

    def note_success(self, tool: str) -> None:
        if (remaining := self._memory.get(_KEY)) and remaining[0] == tool:
            del remaining[0]
