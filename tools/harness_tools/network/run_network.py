"""One run's network: its namespace, the ports that lead in and out, and each command's proxy."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from harness_tools.errors import ToolError
from harness_tools.network.namespace import Namespace, open_namespace
from harness_tools.network.publishing import Publisher
from harness_tools.network.sockets import (
    LOOPBACK,
    MAX_CONNECTIONS,
    Door,
    Handler,
    connect,
    leading_to,
    listen,
    on_machine,
)
from harness_tools.network.streams import Stream
from harness_tools.process.tasks import background_tasks
from harness_tools.sandbox import Mechanism
from harness_tools.sandbox.bubblewrap import Bubblewrap


class RunNetwork:
    """The network that a run's commands share. It has only a loopback, and the doors we open."""

    def __init__(
        self, namespace: Namespace, tasks: TaskGroup, announce: Callable[[int, str], None]
    ) -> None:
        self.joining, self.forwarded = namespace.joining, list[int]()
        self.private_names: set[str] = set()
        """Hosts that were allowed, and then turned out to be at a private address."""
        self._namespace, self._tasks = namespace, tasks
        self._room, self._doors = anyio.Semaphore(MAX_CONNECTIONS), dict[int, Door]()
        self.ports = Publisher(namespace, self._doors, tasks, self._room, announce)

    async def forward(self, port: int) -> None:
        """Lead a port inside to the same port of the machine's loopback."""
        sockets = await listen(self._namespace.new_socket, port)
        handler = leading_to(on_machine, LOOPBACK, port)
        self._doors[port] = Door(sockets, handler, self._tasks, self._room)
        self.forwarded.append(port)

    @asynccontextmanager
    async def door(self, handler: Handler) -> AsyncIterator[int]:
        """Serve a free port of 127.0.0.1 inside. Its connections end with the block."""
        try:
            sockets = await listen(self._namespace.new_socket, 0, LOOPBACK[:1])
        except OSError as error:
            raise ToolError(
                "failed",
                f"The run's network has stopped ({error}). Ask the user to restart the bridge.",
            ) from None
        with sockets[0]:
            async with background_tasks() as tasks:
                door = Door(sockets, handler, tasks, self._room)
                self._doors[door.port] = door
                try:
                    yield door.port
                finally:
                    self._doors.pop(door.port).close()

    async def connect_inside(self, addresses: Sequence[str], port: int) -> Stream | None:
        """A connection to what listens on a port of the run's loopback, if anything does."""
        try:
            return await connect(self._namespace.new_socket, addresses, port)
        except OSError:
            return None

    def close(self) -> None:
        self.ports.close()
        for door in self._doors.values():
            door.close()


@asynccontextmanager
async def open_network(
    mechanism: Mechanism | None,
    root: Path,
    forwarded: Iterable[int],
    announce: Callable[[int, str], None],
) -> AsyncIterator[RunNetwork | str]:
    """A run's network, or the reason why it has none."""
    if not isinstance(mechanism, Bubblewrap):
        yield "only the Linux sandbox has one"
        return
    async with open_namespace(mechanism, root) as namespace, background_tasks() as tasks:
        if isinstance(namespace, str):
            yield namespace
            return
        with closing(RunNetwork(namespace, tasks, announce)) as network:
            for port in dict.fromkeys(forwarded):
                await network.forward(port)
            yield network
