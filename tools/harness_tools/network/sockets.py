"""Listening and connecting, on the machine's network or inside a run's."""

import asyncio
import errno
import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress

import anyio
from anyio.abc import TaskGroup

from harness_tools.network.streams import Stream, relay

logger = logging.getLogger(__name__)

LOOPBACK = ("127.0.0.1", "::1")
MAX_CONNECTIONS = 256
"""For all doors of a run together. Each takes two descriptors, of usually 1,024."""

_CONNECT_S = 10
_RETRY_S = 0.1

NewSocket = Callable[[int], Awaitable[socket.socket]]
"""Makes a TCP socket of a family. Where it is made decides which network it is in."""
Handler = Callable[[Stream], Awaitable[None]]


async def on_machine(family: int) -> socket.socket:
    return socket.socket(family)


def _family(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


async def connect(new_socket: NewSocket, addresses: Sequence[str], port: int) -> Stream:
    """Connect to the first of these numeric addresses that answers. Raises `OSError`."""
    failures = []
    for address in addresses:
        try:
            with ExitStack() as on_failure:
                made = on_failure.enter_context(await new_socket(_family(address)))
                made.setblocking(False)
                with anyio.fail_after(_CONNECT_S):
                    await asyncio.get_running_loop().sock_connect(made, (address, port))
                stream = Stream(made)
                on_failure.pop_all()
                return stream
        except OSError as error:
            failures.append(error)
    raise failures[0]


async def listen(
    new_socket: NewSocket, port: int, addresses: Sequence[str] = LOOPBACK
) -> list[socket.socket]:
    """Listen on one port at each address, where 0 is any free one. Raises `OSError`."""
    listening: list[socket.socket] = []
    with ExitStack() as on_failure:
        for address in addresses:
            try:
                with ExitStack() as unless_listening:
                    made = unless_listening.enter_context(await new_socket(_family(address)))
                    made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    _send_unpaced(made)
                    made.bind((address, port))
                    made.listen(socket.SOMAXCONN)
                    made.setblocking(False)
                    on_failure.push(unless_listening.pop_all())
            except OSError as error:
                if listening and error.errno != errno.EADDRINUSE:
                    continue  # there is no IPv6
                raise
            listening.append(made)
            port = made.getsockname()[1]
        on_failure.pop_all()
    return listening


def _send_unpaced(listening: socket.socket) -> None:
    """Where the machine's default is BBR, its pacing slows even the loopback."""
    with suppress(OSError):  # only speed depends on it
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")


class Door:
    """Accepts connections on a port until it is closed. Those that are open then go on."""

    def __init__(
        self,
        sockets: Sequence[socket.socket],
        handler: Handler,
        tasks: TaskGroup,
        room: anyio.Semaphore,
    ) -> None:
        self.port: int = sockets[0].getsockname()[1]
        self._sockets, self._handler, self._tasks, self._room = sockets, handler, tasks, room
        for listening in sockets:
            tasks.start_soon(self._accept, listening)

    def close(self) -> None:
        for listening in self._sockets:
            if listening.fileno() >= 0:
                anyio.notify_closing(listening)
                listening.close()

    async def _accept(self, listening: socket.socket) -> None:
        with suppress(anyio.ClosedResourceError):
            while listening.fileno() >= 0:
                await anyio.wait_readable(listening)
                await self._room.acquire()  # until then the connection waits in the kernel
                try:
                    self._tasks.start_soon(self._serve, listening.accept()[0])
                except OSError:  # it has gone again, or we are out of descriptors
                    self._room.release()
                    await anyio.sleep(_RETRY_S)

    async def _serve(self, accepted: socket.socket) -> None:
        try:
            with accepted, suppress(OSError):
                await self._handler(Stream(accepted))
        except Exception:  # no connection may end the run
            logger.exception("A connection failed")
        finally:
            self._room.release()


def leading_to(new_socket: NewSocket, addresses: Sequence[str], port: int) -> Handler:
    """A handler that joins each connection with a new one to this port."""

    async def handle(client: Stream) -> None:
        with await connect(new_socket, addresses, port) as server:
            await relay(client, server)

    return handle
