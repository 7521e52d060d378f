"""Tasks whose exceptions can still be caught by type, and waits that no cancel cuts short."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.abc import TaskGroup


@asynccontextmanager
async def background_tasks() -> AsyncIterator[TaskGroup]:
    """Tasks that are cancelled when the block ends. A lone exception is raised as itself."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        error = sole_error(group)
        raise error from error.__cause__


async def wait_uncancelled(future: asyncio.Future[Any]) -> asyncio.CancelledError | None:
    """Wait for a future whatever happens. Returns the cancellation that the caller has to raise."""
    cancelled = None
    with anyio.CancelScope(shield=True):
        while not future.done():
            try:
                await asyncio.wait([future])
            except asyncio.CancelledError as error:  # asyncio's own, which passes any shield
                cancelled = error
    return cancelled


def sole_error(error: BaseException) -> BaseException:
    """The exception inside groups that hold nothing else."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
