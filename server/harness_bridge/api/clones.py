"""Cleans up after `clone`, for the command line."""

from pathlib import Path

import anyio

from harness_tools.workspace.removal import remove_tree


async def discard_clone(place: Path) -> None:
    """Remove a clone in which no run has started."""
    await anyio.to_thread.run_sync(remove_tree, place)
