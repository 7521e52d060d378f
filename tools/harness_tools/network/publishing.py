"""Opens the ports of a run's servers on the machine's loopback, for the person and web_fetch."""

from collections.abc import Callable, Collection
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from harness_tools.network.namespace import Namespace
from harness_tools.network.sockets import Door, leading_to, listen, on_machine

MAX_PORTS = 32


class Publisher:
    """Keeps a door on the machine for each server inside.

    `ours` holds the ports on which the bridge itself listens in there. `announce` is given each
    new port and its address on the machine.
    """

    def __init__(
        self,
        namespace: Namespace,
        ours: Collection[int],
        tasks: TaskGroup,
        room: anyio.Semaphore,
        announce: Callable[[int, str], None],
    ) -> None:
        self._namespace, self._ours, self._tasks, self._room = namespace, ours, tasks, room
        self._announce, self._updating = announce, anyio.Lock()
        self._doors: dict[tuple[int, str], Door] = {}
        self._announced: dict[int, int] = {}
        self._news: list[str] = []

    async def update(self, may_open: Callable[[int], bool]) -> bool:
        """Close the doors of servers that have gone, and open new ones. Returns whether any did."""
        async with self._updating:
            before, ours = set(self._doors), set(self._ours)
            listeners = await self._namespace.listeners()
            ours.update(self._ours)  # a proxy may have come or gone meanwhile
            servers = {server for server in listeners.items() if server[0] not in ours}
            for server in before - servers:
                self._doors.pop(server).close()
            for port, address in sorted(servers - before):
                if may_open(port) and len(self._doors) < MAX_PORTS:
                    await self._open(port, address)
            return before != set(self._doors)

    async def find(self, port: int) -> int | None:
        """The port on the machine that leads to the server on `port` inside, if there is one."""
        await self.update(lambda other: other == port)
        return next((door.port for (its, _), door in self._doors.items() if its == port), None)

    def take_news(self) -> list[str]:
        """What the model has not been told yet."""
        news, self._news = self._news, []
        return news[-MAX_PORTS:]

    async def close_all(self) -> None:
        async with self._updating:
            self.close()

    def close(self) -> None:
        while self._doors:
            self._doors.popitem()[1].close()

    async def _open(self, port: int, address: str) -> None:
        # A server that restarts gets the number that it had, so that an open page reloads.
        for wanted in (self._announced.get(port, port), 0):
            with suppress(OSError):
                sockets = await listen(on_machine, wanted)
                handler = leading_to(self._namespace.new_socket, [address], port)
                door = self._doors[port, address] = Door(sockets, handler, self._tasks, self._room)
                if self._announced.get(port) != door.port:
                    self._announced[port], url = door.port, f"http://localhost:{door.port}"
                    self._news.append(f"Port {port} is open. The user can reach it at {url}.")
                    self._announce(port, url)
                return
