"""Runs blocking work in worker threads, so that the event loop goes on answering."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import TypeVar, TypeVarTuple

from harness_tools.process.tasks import wait_uncancelled

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def finish_in_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Run `work` in a thread, to its end even if the task is cancelled.

    That is for recording and clean-up, and for work whose resources must not be closed under it.
    """
    # A thread of its own, since a host's work may fill the shared pool.
    executor = ThreadPoolExecutor(1)
    try:
        future = asyncio.get_running_loop().run_in_executor(executor, work, *arguments)
    finally:
        executor.shutdown(wait=False)
    if cancelled := await wait_uncancelled(future):
        raise cancelled from future.exception()
    return future.result()


@asynccontextmanager
async def open_in_thread(resource: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Enter and leave a context manager that blocks. It is not told of exceptions."""
    stack = ExitStack()
    try:
        yield await finish_in_thread(stack.enter_context, resource)
    finally:
        await finish_in_thread(stack.close)
