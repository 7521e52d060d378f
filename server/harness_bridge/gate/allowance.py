"""Counts what a turn uses against its `Limits`, and stops its harness at the first excess."""

from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

import anyio

from harness_bridge.base.limits import Limits
from harness_tools.errors import ToolError
from harness_tools.results import count


class Allowance:
    """What is left of one turn's limits."""

    def __init__(self, limits: Limits, changed_files: Callable[[], Sequence[str]]) -> None:
        """`changed_files` gives those of the turn so far. It may block."""
        self.excess: str | None = None
        """Which limit was passed, for the user. From then on every call is refused."""
        self._limits, self._changed_files = limits, changed_files
        self._calls = self._calls_under_way = 0
        self._spent = 0.0
        self._claims: list[Collection[str]] = []
        self._lock = anyio.Lock()
        self._harness: anyio.CancelScope | None = None

    @property
    def cost_left(self) -> float | None:
        return None if self._limits.cost_usd is None else self._limits.cost_usd - self._spent

    def stopping(self) -> anyio.CancelScope:
        """A scope for the harness. It is cancelled once there is an excess and no call works."""
        self._harness = anyio.CancelScope()
        self._stop_if_due()
        return self._harness

    @contextmanager
    def call(self) -> Iterator[None]:
        """Count a call of the model's. Those that were admitted before an excess may finish."""
        self._calls += 1
        self._calls_under_way += 1
        if (most := self._limits.calls) is not None and self._calls > most:
            self._exceed(f"The model went past the limit of {count(most, 'call')}.")
        try:
            yield
        finally:
            self._calls_under_way -= 1
            self._stop_if_due()

    def refusal(self) -> ToolError | None:
        return ToolError("denied", f"{self.excess} The turn ends here.") if self.excess else None

    @asynccontextmanager
    async def changing(self, paths: Collection[str]) -> AsyncIterator[None]:
        """Hold room for these files while a call changes them, or raise `ToolError`."""
        if paths and not await self._claim(paths):
            raise ToolError("denied", f"{self.excess} Nothing was written. The turn ends here.")
        try:
            yield
        finally:
            if paths in self._claims:
                self._claims.remove(paths)

    async def count_files(self) -> None:
        """Take in what commands have changed, which nobody can know beforehand."""
        if (most := self._limits.changed_files) is None or self.excess:
            return
        if (changed := len(await anyio.to_thread.run_sync(self._changed_files))) > most:
            self._exceed(f"The turn changed {count(changed, 'file')}, and its limit is {most:,}.")

    def spend(self, cost_usd: float | None) -> None:
        if (most := self._limits.cost_usd) is None:
            return
        if cost_usd is None:
            self._exceed(f"The harness reported no cost, so the limit of ${most:g} cannot be kept.")
            return
        self._spent += cost_usd
        if self._spent >= most:
            self._exceed(f"The turn cost ${self._spent:g}, and its limit is ${most:g}.")

    async def _claim(self, paths: Collection[str]) -> bool:
        if (most := self._limits.changed_files) is None:
            return True
        async with self._lock:
            # The claims first: by the time one is given up, the ledger has its files.
            files = set(paths).union(*self._claims)
            files.update(await anyio.to_thread.run_sync(self._changed_files))
            if len(files) > most:
                self._exceed(
                    f"A call would make it {count(len(files), 'changed file')}, "
                    f"and the turn's limit is {most:,}."
                )
                return False
            self._claims.append(paths)
            return True

    def _exceed(self, excess: str) -> None:
        self.excess = self.excess or excess
        self._stop_if_due()

    def _stop_if_due(self) -> None:
        if self.excess and self._harness and not self._calls_under_way:
            self._harness.cancel()
