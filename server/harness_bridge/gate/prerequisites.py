"""Tools that a host wants called, in order, before anything is changed."""

from collections.abc import Iterable, Sequence

from harness_policy import Action, Category
from harness_tools.errors import ToolError

# A command counts as a write, since it can make one.
_HELD_BACK = (Category.WRITE, Category.DELETE, Category.COMMAND, Category.COMMIT)


def enforce_order(due: Sequence[str], tool: str, actions: Iterable[Action]) -> None:
    """Deny a change while calls are `due`, unless `tool` is the next of them."""
    if due and due[0] != tool and any(action.category in _HELD_BACK for action in actions):
        raise ToolError("denied", f"Nothing may be changed yet. First call {', then '.join(due)}.")
