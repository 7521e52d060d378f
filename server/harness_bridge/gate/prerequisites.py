"""Tools that a host wants called, in order, before anything is changed."""

from collections.abc import Iterable

from harness_policy import Action, Category
from harness_tools.errors import ToolError

# A command counts as a write, since it can make one.
_HELD_BACK = (Category.WRITE, Category.DELETE, Category.COMMAND, Category.COMMIT)


class Prerequisites:
    def __init__(self, remaining: list[str]) -> None:
        self.remaining = remaining
        """Changed in place, so that the run's memory carries it to the next turn."""

    def enforce(self, tool: str, actions: Iterable[Action]) -> None:
        if self.remaining[:1] not in ([], [tool]) and any(
            a.category in _HELD_BACK for a in actions
        ):
            order = ", then ".join(self.remaining)
            raise ToolError("denied", f"Nothing may be changed yet. First call {order}.")

    def note_success(self, tool: str) -> None:
        if self.remaining[:1] == [tool]:
            del self.remaining[0]
