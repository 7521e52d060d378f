"""Turns Ctrl-C, a closed terminal and SIGTERM into an orderly end."""

import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from harness_bridge.api.tasks import background_tasks


@asynccontextmanager
async def on_interrupt(stop: Callable[[], None]) -> AsyncIterator[None]:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:

        async def watch() -> None:
            async for _ in signals:
                stop()

        async with background_tasks() as tasks:
            tasks.start_soon(watch)
            yield
