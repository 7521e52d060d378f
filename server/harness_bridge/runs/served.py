"""A run whose client somebody else starts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness_bridge.events import Event, Failure, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.runs.ending import end_turn
from harness_bridge.runs.feed import EventFeed
from harness_bridge.runs.setup import RunSetup

BACKLOG = 256
"""A served run may last for weeks, so a reader who comes late gets only so many past events."""


class Endpoint:
    """Where a served bridge listens: streamable HTTP on loopback."""

    def __init__(self, url: str, token: str, run: str, feed: EventFeed) -> None:
        self.url = url
        self.token = token
        """To be sent as `Authorization: Bearer <token>`. It ends with the run."""
        self.run = run
        self._feed = feed

    def events(self) -> AsyncIterator[Event]:
        """The latest events, then each new one. `RunFinished` comes when serving ends."""
        return self._feed.read()


@asynccontextmanager
async def served_run(
    setup: RunSetup, budget_s: float, feed: EventFeed
) -> AsyncIterator[tuple[Turn, Gate]]:
    ledger = setup.project.ledger
    with ledger.runs.next_turn(setup.new_run(None).id) as record:
        turn, gates = Turn(ledger, record, feed.add), []
        end = RunFinished(status="finished")
        try:
            async with setup.gate(turn, budget_s) as gate:
                gates.append(gate)
                yield turn, gate
        except Exception as error:
            end = RunFinished(status="failed", error=Failure("internal", type(error).__name__))
            raise
        finally:
            end_turn(turn, gates, end)
