"""Runs blocking work in worker threads, so that the event loop goes on answering."""

from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import TypeVar, TypeVarTuple

import anyio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def finish_in_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Run `work` in a thread, to its end even if the task is cancelled.

    That is for recording and clean-up, and for work whose resources must not be closed under it.
    """
    outcome: Future[T] = Future()

    async def shielded() -> None:
        with anyio.CancelScope(shield=True):
            try:
                outcome.set_result(await anyio.to_thread.run_sync(work, *arguments))
            except Exception as error:
                outcome.set_exception(error)

    with anyio.CancelScope(shield=True):
        # asyncio's own cancellation passes any shield, but a task group waits for its tasks.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(shielded)
    return outcome.result()


@asynccontextmanager
async def open_in_thread(resource: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Enter and leave a context manager that blocks. It is not told of exceptions."""
    stack = ExitStack()
    try:
        yield await finish_in_thread(stack.enter_context, resource)
    finally:
        await finish_in_thread(stack.close)
