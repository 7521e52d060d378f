"""A command's HTTP proxy: its only way to other hosts, with the gate in it."""

from collections import Counter
from functools import partial

import anyio
import h11

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.network.addresses import is_loopback
from harness_tools.network.connecting import Attempt, Connect, ConnectArguments
from harness_tools.network.http_messages import Wish, grant, read_wish, refuse
from harness_tools.network.lookup import known_here, look_up
from harness_tools.network.run_network import RunNetwork
from harness_tools.network.streams import Stream
from harness_tools.network.user_proxy import user_proxy
from harness_tools.process.tasks import background_tasks
from harness_tools.tool import SideCalls, Tool

MAX_CONNECTIONS = 50_000
"""For one command. Each is a row in the log."""
MAX_WAITING = 100
_WATCH_S = 0.05
_MAX_NOTES = 5


class Proxy:
    """Serves the connections of one command, and keeps what the model should hear of them."""

    def __init__(self, command: int, command_line: str, calls: SideCalls) -> None:
        self._command, self._command_line, self._calls = command, command_line, calls
        self._connections, self.has_failed = 0, False
        self._at_gate = Counter[str]()
        self._notes: dict[str, None] = {}

    def take_notes(self) -> list[str]:
        """Why connections have failed since the last time."""
        notes, self._notes = self._notes, {}
        return list(notes)

    async def serve(self, network: RunNetwork, client: Stream) -> None:
        try:
            await self._serve(network, await read_wish(client), client)
        except* ToolError as refusals:
            refusal = refusals.exceptions[0]
            assert isinstance(refusal, ToolError)
            self.has_failed = True
            if len(self._notes) < _MAX_NOTES:
                self._notes[refusal.message] = None
            await refuse(client, refusal)
        except* (h11.ProtocolError, OSError):
            pass  # the client sees the connection end

    async def _serve(self, network: RunNetwork, wish: Wish, client: Stream) -> None:
        known = await anyio.to_thread.run_sync(known_here, wish.host)
        if wish.host in network.private_names:  # its name is out, and this saves a question
            known = known or await look_up(wish.host)
        attempt = Attempt(self._command_line, known, network.private_names.add)
        try:
            # Not every program heeds no_proxy, and that cannot list every name of the loopback.
            if known and (wish.host == "0.0.0.0" or all(map(is_loopback, known))):
                attempt.stream = await network.connect_inside(known, wish.port)
            else:
                attempt.via = user_proxy("https" if wish.is_tunnel else "http", wish.authority)
            server = attempt.stream or await self._wait_at_gate(wish, attempt, client)
            await grant(wish, client, server, attempt.via)
        finally:
            if attempt.stream:
                attempt.stream.close()

    async def _wait_at_gate(self, wish: Wish, attempt: Attempt, client: Stream) -> Stream:
        """Pass the gate, unless the client gives up while a person is being asked.

        Its request must not be sent late, nor its place stay taken. Only the first for a host
        stays to the end, since that one keeps the question open.
        """
        if self._calls.is_asking and self._at_gate[wish.host] >= MAX_WAITING:
            raise ToolError("failed", f"Too many connections to {wish.host} wait for an answer.")
        is_first, was_held = not self._at_gate[wish.host], False

        async def watch(waiting: anyio.CancelScope) -> None:
            nonlocal was_held
            while is_first or not (was_held and client.has_hung_up()):
                await anyio.sleep(_WATCH_S)
                was_held |= self._calls.is_asking
            waiting.cancel()

        self._at_gate[wish.host] += 1
        try:
            async with background_tasks() as tasks:
                tasks.start_soon(watch, tasks.cancel_scope)
                await self._pass_gate(wish, attempt)
        finally:
            self._at_gate -= Counter([wish.host])
        if attempt.stream is None or (was_held and client.has_hung_up()):
            raise ConnectionAbortedError
        return attempt.stream

    async def _pass_gate(self, wish: Wish, attempt: Attempt) -> None:
        self._connections += 1
        if self._connections > MAX_CONNECTIONS:
            raise ToolError(
                "denied", f"A command makes at most {MAX_CONNECTIONS:,} connections. Restart it."
            )
        tool = Tool("connect", "", ConnectArguments, partial(Connect, attempt), [Category.CONNECT])
        arguments = {"host": wish.host, "port": wish.port, "command": self._command}
        result = await self._calls.make(tool, arguments)
        if result.error:
            cause = result.text.partition("]: ")[2]
            raise ToolError(result.error, f"No connection to {wish.host}. {cause}")
