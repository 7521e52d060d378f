"""Cleans up after `clone`, for the command line."""

from pathlib import Path

from harness_tools.process.threads import finish_in_thread
from harness_tools.workspace.removal import remove_tree


async def discard_clone(place: Path) -> None:
    """Remove a clone in which no run has started."""
    await finish_in_thread(remove_tree, place)
