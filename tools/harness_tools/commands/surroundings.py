"""What a run's commands have in common: the sandbox, one network and one `/tmp`."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import anyio

from harness_tools.network.run_network import RunNetwork
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.run_tmp import RunTmp
from harness_tools.sandbox.sharing import Sharing

if TYPE_CHECKING:
    from harness_tools.network.proxy import Proxy

# Servers open their ports soon after they start, so looking slows down while nothing changes.
_QUICKEST_LOOK_S, _SLOWEST_LOOK_S, _SLOWING = 0.1, 2.0, 1.05


class Surroundings:
    """Shares the run's network and `/tmp` with each command, where this machine allows it.

    Ports are published only while all running commands are in the background. So the passing
    servers of a test suite stay private, and no socket has to be traced to its process.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        network: RunNetwork | None,
        tmp: RunTmp | None,
        notify: Callable[[str], None],
    ) -> None:
        self.sandbox, self.network, self.tmp = sandbox, network, tmp
        self._notify, self._told = notify, set[str]()
        self._in_background: dict[int, bool] = {}
        """For each running command."""
        self._pause_s, self._is_watching = _QUICKEST_LOOK_S, False

    def describe(self, *, may_connect: bool) -> str:
        """What a model should know of this run's sandbox."""
        if not self.sandbox.active:
            return "There is no sandbox."
        places = "in the workspace (not .git) and " if self.sandbox.marker.writes_allowed else ""
        tmp = "/tmp, which lasts for this run" if self.tmp else "$TMPDIR"
        text = f"It is sandboxed: it can write only {places}in {tmp}. Secret files are hidden. "
        if self.network is None:
            return text + "It has no network."
        text += "Other commands and the user can reach a background server on localhost. "
        if self.network.forwarded:
            ports = ", ".join(map(str, self.network.forwarded[:20]))
            text += f"Of the machine's own ports it reaches {ports}. "
        if may_connect:
            return text + "Installs and downloads work if the policy allows the host."
        return text + "It reaches no other host."

    @asynccontextmanager
    async def shared_with(self, proxy: "Proxy | None") -> AsyncIterator[Sharing]:
        """One command's part, for as long as it runs. Without a proxy it joins no network."""
        with self.tmp.using() if self.tmp else nullcontext(Sharing().adapt) as adapt:
            if self.network is None or proxy is None:
                yield Sharing(adapt=adapt)
                return
            async with self.network.door(partial(proxy.serve, self.network)) as port:
                yield Sharing(self.network.joining, port, adapt)

    def command_began(self, command: int) -> None:
        self._in_background[command] = False

    def command_went_to_background(self, command: int) -> None:
        if command in self._in_background:
            self._in_background[command], self._pause_s = True, _QUICKEST_LOOK_S

    async def watch_servers(self) -> None:
        """Publish ports until no command is left in the background."""
        if self.network is None or self._is_watching:
            return
        self._is_watching = True
        try:
            while any(self._in_background.values()):
                await self.look_for_servers()
                await anyio.sleep(self._pause_s)
                self._pause_s = min(self._pause_s * _SLOWING, _SLOWEST_LOOK_S)
        finally:
            self._is_watching = False

    async def look_for_servers(self) -> None:
        def may_open(port: int) -> bool:
            return bool(self._in_background) and all(self._in_background.values())

        if self.network and await self.network.ports.update(may_open):
            self._pause_s = _QUICKEST_LOOK_S

    async def command_ended(self, command: int) -> None:
        del self._in_background[command]
        if any(self._in_background.values()):
            await self.look_for_servers()
        elif self.network:
            await self.network.ports.close_all()

    def take_news(self) -> list[str]:
        """The ports that the model has not heard of."""
        return self.network.ports.take_news() if self.network else []

    def tell_person(self, hints: Iterable[str]) -> None:
        """Show each hint once. It names a setting that only the person can change."""
        for hint in hints:
            if hint not in self._told:
                self._told.add(hint)
                self._notify(hint)
