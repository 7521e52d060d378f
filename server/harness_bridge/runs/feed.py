"""The events of a turn, for any number of readers, who may come late or read slowly."""

import math
from collections import deque
from collections.abc import AsyncIterator
from weakref import WeakSet

import anyio

from harness_bridge.events import Event, Notice, RunFinished

MAX_BEHIND = 10_000
_MAX_TEXT = 32 * 1024 * 1024
# No event counts for more, so that a reader who keeps up never loses one for its size alone.
_MAX_WEIGHT = _MAX_TEXT // 4


class _Queue:
    """Events in order. Past its limits, the oldest are dropped."""

    def __init__(self, limit: int | None) -> None:
        self.entries: deque[tuple[Event, int]] = deque()
        self._limit = limit or math.inf
        self._room = _MAX_TEXT if limit else math.inf
        self._dropped = 0
        self.filled: anyio.Event | None = None

    def add(self, event: Event, weight: int) -> None:
        self.entries.append((event, weight))
        self._room -= weight
        while len(self.entries) > self._limit or self._room < 0:
            self._room += self.entries.popleft()[1]
            self._dropped += 1
        if self.filled:
            self.filled.set()

    def take(self) -> Event:
        """The next event, or first a notice in place of those that were dropped before it."""
        if self._dropped:
            dropped, self._dropped, following = self._dropped, 0, self.entries[0][0]
            text = (
                f"{dropped:,} events were dropped, because they were not read in time. "
                f"All are stored: harness log {following.run} --events"
            )
            return Notice(run=following.run, turn=following.turn, seq=following.seq - 1, text=text)
        event, weight = self.entries.popleft()
        self._room += weight
        return event


class EventFeed:
    """A turn's events in memory.

    With `backlog`, a new reader gets only so many past ones, and a slow one misses some.
    """

    def __init__(self, backlog: int | None = None) -> None:
        self._past, self._max_behind = _Queue(backlog), backlog and MAX_BEHIND
        self._readers: WeakSet[_Queue] = WeakSet()
        self._finished = anyio.Event()
        self._result: RunFinished | None = None

    def add(self, event: Event) -> None:
        text = sum(len(value) for value in vars(event).values() if isinstance(value, str))
        for queue in (self._past, *self._readers):
            queue.add(event, min(text, _MAX_WEIGHT))
        if isinstance(event, RunFinished):
            self._result = event
            self._finished.set()

    async def result(self) -> RunFinished:
        await self._finished.wait()
        assert self._result is not None
        return self._result

    def read(self, *, follow: bool = True) -> AsyncIterator[Event]:
        """The kept events, and with `follow` each later one, up to `RunFinished`."""
        queue = _Queue(self._max_behind)
        for entry in self._past.entries:
            queue.add(*entry)
        self._readers.add(queue)
        return _read(queue, follow)


async def _read(queue: _Queue, follow: bool) -> AsyncIterator[Event]:
    event = None
    while not isinstance(event, RunFinished):
        if not queue.entries:
            if not follow:
                return
            queue.filled = anyio.Event()
            await queue.filled.wait()
        event = queue.take()
        yield event
