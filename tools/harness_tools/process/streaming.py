"""Reads what a program prints while it runs, so that memory stays flat and it can be stopped."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio.abc import Process

from harness_tools.process.spawning import spawn
from harness_tools.process.tasks import background_tasks

_KEPT_ERROR_BYTES = 4_000


class OutputStream:
    """A running program's standard output, as an async iterator of chunks."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._errors_ended = anyio.Event()
        self.errors = b""
        """The end of standard error."""
        self.code: int | None = None
        """The exit code, once all output has been read."""

    def __aiter__(self) -> "OutputStream":
        return self

    async def __anext__(self) -> bytes:
        assert self._process.stdout is not None
        try:
            return await self._process.stdout.receive()
        except anyio.EndOfStream:
            await self._errors_ended.wait()
            self.code = await self._process.wait()
            raise StopAsyncIteration from None

    async def _keep_errors(self) -> None:
        assert self._process.stderr is not None
        async for chunk in self._process.stderr:
            self.errors = (self.errors + chunk)[-_KEPT_ERROR_BYTES:]
        self._errors_ended.set()


@asynccontextmanager
async def stream_program(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]
) -> AsyncIterator[OutputStream]:
    """Start a program and stream its output. Leaving the block kills it.

    An exception in the block is raised as itself, not in a group.
    """
    async with spawn(argv, cwd=cwd, env=env) as process, background_tasks() as tasks:
        output = OutputStream(process)
        tasks.start_soon(output._keep_errors)
        yield output
