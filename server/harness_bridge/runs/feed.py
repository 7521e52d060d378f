"""The events of a turn, for any number of readers, who may come late or read slowly."""

from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import anyio

from harness_bridge.events import Event, RunFinished


@dataclass(slots=True)
class _Link:
    filled: anyio.Event = field(default_factory=anyio.Event)
    content: "tuple[Event, _Link] | None" = None


class EventFeed:
    """A turn's events in memory. Each is kept while `backlog` or some reader needs it."""

    def __init__(self, backlog: int | None = None) -> None:
        self._links = deque([_Link()], backlog)
        self._finished = anyio.Event()
        self._result: RunFinished | None = None

    def add(self, event: Event) -> None:
        last, following = self._links[-1], _Link()
        last.content = event, following
        self._links.append(following)
        last.filled.set()
        if isinstance(event, RunFinished):
            self._result = event
            self._finished.set()

    async def result(self) -> RunFinished:
        await self._finished.wait()
        assert self._result is not None
        return self._result

    def read(self, *, follow: bool = True) -> AsyncIterator[Event]:
        """The kept events, and with `follow` each later one, up to `RunFinished`."""
        return _read(self._links[0], follow)


async def _read(link: _Link, follow: bool) -> AsyncIterator[Event]:
    event = None
    while not isinstance(event, RunFinished):
        while link.content is None:
            if not follow:
                return
            await link.filled.wait()
        event, link = link.content
        yield event
