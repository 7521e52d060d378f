"""Runs blocking work in worker threads, so that the event loop goes on answering."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import TypeVar, TypeVarTuple

import anyio

from harness_tools.process.tasks import sole_error

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def finish_in_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Run `work` in a thread, to its end even if the task is cancelled.

    That is for recording and clean-up, and for work whose resources must not be closed under it.
    """
    results: list[T] = []

    async def shielded() -> None:
        with anyio.CancelScope(shield=True):
            results.append(await anyio.to_thread.run_sync(work, *arguments))

    try:
        with anyio.CancelScope(shield=True):
            # asyncio's own cancellation passes any shield, but a task group waits for its tasks.
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(shielded)
    except ExceptionGroup as group:
        error = sole_error(group)
        raise error from error.__cause__
    return results[0]


@asynccontextmanager
async def open_in_thread(resource: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Enter and leave a context manager that blocks. It is not told of exceptions."""
    stack = ExitStack()
    try:
        yield await finish_in_thread(stack.enter_context, resource)
    finally:
        await finish_in_thread(stack.close)
