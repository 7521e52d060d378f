"""The stdio transport, on the event loop's own pipes: the SDK's makes three thread hops a call."""

import os
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any, cast

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from harness_bridge.mcp import MAX_MESSAGE_BYTES

_TOO_LONG = (
    '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,'
    '"message":"error[too_large]: A request holds at most 32 MB. Send less at once."}}\n'
)


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until the client closes our input."""
    with _claim_wire() as wire:
        file = cast("anyio.AsyncFile[str]", wire)
        async with stdio_server(file, file) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())


class _Wire:
    """As much of an async text file as the SDK uses."""

    def __init__(self, source: int, sink: int) -> None:
        self._source, self._sink = source, sink
        self._can_wait = _is_stream(source)
        self._writing = anyio.Lock(fast_acquire=True)

    async def __aiter__(self) -> AsyncIterator[str]:
        pieces: list[bytes] = []
        size = 0
        while chunk := await self._read():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if size > MAX_MESSAGE_BYTES:
                    await self.write(_TOO_LONG)
                else:
                    # A bad byte then fails the request, where U+FFFD would be written to a file.
                    yield b"".join([*pieces, end]).decode(errors="surrogateescape")
                pieces, size = [], 0
            size += len(rest)
            if size <= MAX_MESSAGE_BYTES:
                pieces.append(rest)

    async def _read(self) -> bytes:
        if self._can_wait:
            await anyio.wait_readable(self._source)
        try:
            return os.read(self._source, 1 << 16)
        except ConnectionResetError:
            return b""

    async def write(self, text: str) -> None:
        data = memoryview(text.encode())
        async with self._writing:
            while data:
                try:
                    data = data[os.write(self._sink, data) :]
                except BlockingIOError:
                    await anyio.wait_writable(self._sink)
                except ConnectionError:
                    return  # the client is gone, and the end of our input follows

    async def flush(self) -> None:
        pass


def _is_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


@contextmanager
def _claim_wire() -> Iterator[_Wire]:
    """Move the protocol off descriptors 0 and 1, where a child or a stray print would find it."""
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    # A terminal's mode is shared with the shell, which would not expect the change.
    os.set_blocking(sink, os.isatty(sink))
    try:
        yield _Wire(source, sink)
    finally:
        os.set_blocking(sink, True)
        for saved, standard in ((source, 0), (sink, 1)):
            os.dup2(saved, standard)
            os.close(saved)
