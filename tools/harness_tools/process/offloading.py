"""Keeps large work off the event loop, and small work out of the queue for a thread."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio

# Up to these sizes, work takes about a millisecond, and a thread would only add to that.
SMALL_FILE_BYTES = 128 * 1024
"""Text that is read, hashed or searched as a whole."""
SMALL_TEXT_BYTES = 16 * 1024
"""Text that is parsed or compared line by line."""
FEW_ITEMS = 200
"""Names that are each parsed, formatted or put to the policy."""
FEW_PATHS = 8
"""Paths that are each looked up on disk."""

ArgsT = TypeVarTuple("ArgsT")
ResultT = TypeVar("ResultT")


async def offload(function: Callable[[*ArgsT], ResultT], *args: *ArgsT, unless: bool) -> ResultT:
    """Call `function` in a worker thread, `unless` its work is known to be small."""
    return function(*args) if unless else await anyio.to_thread.run_sync(function, *args)
