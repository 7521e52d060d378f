"""Keeps the slow entry and exit of a context manager off the event loop."""

from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import TypeVar

import anyio

T = TypeVar("T")


@asynccontextmanager
async def entered_in_thread(manager: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Enter and exit `manager` in worker threads. It exits even if the block is cancelled.

    It is not told of an exception in the block, so it cannot suppress one.
    """
    stack = ExitStack()
    try:
        yield await anyio.to_thread.run_sync(lambda: stack.enter_context(manager))
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(stack.close)
