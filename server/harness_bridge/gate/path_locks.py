"""Makes calls that change the same file take turns, so that each is prepared on the last."""

from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from weakref import WeakValueDictionary

import anyio


class PathLocks:
    """One lock for each path that a call of this gate is changing."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    def hold(self, paths: Collection[str]) -> AbstractAsyncContextManager[None]:
        return self._hold(paths) if paths else nullcontext()

    @asynccontextmanager
    async def _hold(self, paths: Collection[str]) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            for path in sorted(set(paths)):  # one order for everybody, hence no deadlock
                lock = self._locks.setdefault(path, anyio.Lock(fast_acquire=True))
                await held.enter_async_context(lock)
            yield
