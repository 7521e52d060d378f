"""The requests of a stdio client: a few are at work, and the others wait their turn."""

from collections import OrderedDict
from collections.abc import Callable

import mcp_types as types

from harness_bridge.mcp import MAX_HELD_BYTES, MAX_RUNNING

MAX_WAITING = 10_000
_SPARE_FOR_PINGS = 16


class Backlog:
    """Counts what runs and keeps what waits. A ping passes the requests that wait."""

    def __init__(self, on_room: Callable[[], None]) -> None:
        self._on_room = on_room
        self._waiting: OrderedDict[str, types.JSONRPCRequest] = OrderedDict()
        self._sizes: dict[str, int] = {}
        """Of each request that runs or waits."""
        self._bytes = 0

    def __contains__(self, request: int | str) -> bool:
        return str(request) in self._sizes

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= MAX_WAITING or self._bytes >= MAX_HELD_BYTES

    def add(self, request: types.JSONRPCRequest, size: int) -> bool:
        """Queue a request, if there is room."""
        key, passes = str(request.id), size < 1024 and self._may_start(request)
        if self.is_full and not (passes and request.method == "ping"):
            return False
        self._waiting[key], self._sizes[key] = request, size
        self._bytes += size
        if passes and request.method == "ping":
            self._waiting.move_to_end(key, last=False)
        return True

    def start_next(self) -> types.JSONRPCRequest | None:
        """The next request, if it may run now."""
        if self._waiting and self._may_start(next(iter(self._waiting.values()))):
            return self._waiting.popitem(last=False)[1]
        return None

    def cancel(self, key: str) -> None:
        """Forget a request, if it is still waiting."""
        if self._waiting.pop(key, None):
            self.finish(key)

    def finish(self, request: int | str) -> None:
        self._bytes -= self._sizes.pop(str(request), 0)
        self._on_room()

    def take_waiting(self) -> list[types.JSONRPCRequest]:
        waiting = list(self._waiting.values())
        for key in list(self._waiting):
            self.cancel(key)
        return waiting

    def _may_start(self, request: types.JSONRPCRequest) -> bool:
        spare = _SPARE_FOR_PINGS if request.method == "ping" else 0
        return len(self._sizes) - len(self._waiting) < MAX_RUNNING + spare
