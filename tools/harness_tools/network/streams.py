"""TCP connections, and relaying between two of them."""

import select
import socket
from collections.abc import Callable, Coroutine
from typing import Any, Self

import anyio

# Fewer, larger steps make a download quick. A connection holds one chunk in each direction.
_CHUNK_BYTES = 1024 * 1024


class Stream:
    """One connection. All that can go wrong is an `OSError`.

    It reads only when asked, so memory stays flat. anyio's streams over a given socket read ahead
    without limit, and cost twice the time.
    """

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        connected.setblocking(False)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def has_hung_up(self) -> bool:
        """Whether the other side has stopped sending, even if some of what it sent is unread."""
        poll = select.poll()
        poll.register(self._socket, select.POLLRDHUP)
        return bool(poll.poll(0))

    async def receive(self) -> bytes:
        """The next bytes, or none at the end."""
        await anyio.lowlevel.checkpoint()  # a fast sender must not keep the loop to itself
        while True:
            try:
                return self._socket.recv(_CHUNK_BYTES)
            except BlockingIOError:
                await anyio.wait_readable(self._socket)

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._socket)

    def send_eof(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    async def discard(self) -> None:
        """Read to the end."""
        while await self.receive():
            pass

    async def copy_to(self, sink: "Stream") -> None:
        """Pass on all that comes, and then its end."""
        while data := await self.receive():
            await sink.send(data)
        sink.send_eof()


async def relay(one: Stream, other: Stream) -> None:
    """Copy both ways, until both have ended or one breaks."""
    await together(lambda: one.copy_to(other), lambda: other.copy_to(one))


async def together(*directions: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run the directions of a connection. One that breaks ends the others."""
    try:
        async with anyio.create_task_group() as tasks:
            for direction in directions:
                tasks.start_soon(direction)
    except* OSError:
        pass
