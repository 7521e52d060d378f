"""A served run, as its host holds it."""

from collections.abc import AsyncIterator

from harness_bridge.events import Event
from harness_bridge.runs.feed import EventFeed

BACKLOG = 256
"""A served run may last for weeks, so only so many of its past events stay in memory."""


class Endpoint:
    """Where a served bridge listens: streamable HTTP on loopback."""

    def __init__(self, url: str, token: str, run: str, feed: EventFeed) -> None:
        self.url = url
        self.token = token
        """To be sent as `Authorization: Bearer <token>`. It ends with the run."""
        self.run = run
        self._feed = feed

    def events(self) -> AsyncIterator[Event]:
        """The latest events, then each new one. `RunFinished` comes when serving ends.

        A reader that falls far behind gets one `Notice` in place of the events that it has missed.
        """
        return self._feed.read()
