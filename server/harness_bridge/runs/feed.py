"""The events of a turn, for any number of readers who may come late."""

from collections.abc import AsyncIterator

import anyio

from harness_bridge.events import Event, RunFinished


class Feed:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._grown = anyio.Event()

    def add(self, event: Event) -> None:
        self._events.append(event)
        self._grown.set()
        self._grown = anyio.Event()

    @property
    def result(self) -> RunFinished | None:
        last = self._events[-1] if self._events else None
        return last if isinstance(last, RunFinished) else None

    async def wait(self) -> RunFinished:
        while (result := self.result) is None:
            await self._grown.wait()
        return result

    async def read(self) -> AsyncIterator[Event]:
        position = 0
        while position < len(self._events) or self.result is None:
            if position == len(self._events):
                await self._grown.wait()
            else:
                yield self._events[position]
                position += 1
