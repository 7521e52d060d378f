"""Makes calls that change the same file take turns, so that each is prepared on the last."""

from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

import anyio


class PathLocks:
    """The paths that calls are changing. A call waits for each earlier one that shares a path."""

    def __init__(self) -> None:
        self._claims: dict[anyio.Event, frozenset[str]] = {}
        """The paths of each call that holds or awaits them, under the event of its end."""

    def hold(self, paths: Collection[str]) -> AbstractAsyncContextManager[None]:
        return self._hold(frozenset(paths)) if paths else nullcontext()

    @asynccontextmanager
    async def _hold(self, paths: frozenset[str]) -> AsyncIterator[None]:
        earlier = [end for end, theirs in self._claims.items() if not paths.isdisjoint(theirs)]
        ended = anyio.Event()
        self._claims[ended] = paths
        try:
            for end in reversed(earlier):  # only for earlier calls, hence no deadlock
                if not end.is_set():
                    await end.wait()
            yield
        finally:
            del self._claims[ended]
            ended.set()
