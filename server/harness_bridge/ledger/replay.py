"""Replays a turn's stored events, and follows them while any process is still at work on it."""

from collections.abc import AsyncIterator

import anyio

from harness_bridge.events import Event, Failure, RunFinished
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.database import ClosedError
from harness_bridge.ledger.event_log import EventReader
from harness_tools.results import valid_unicode

POLL_S = 0.05
"""How often a follower looks for what another process has stored."""


async def replay(ledger: Ledger, run: str, turn: int, *, follow: bool) -> AsyncIterator[Event]:
    """A turn's events. Once the turn has ended, the last is `RunFinished`.

    A turn that format 1 recorded has none at all.
    """
    reader = EventReader(ledger.runs.events_file(run, turn))

    def look() -> tuple[bool, list[Event]]:
        # In this order: all that a turn stored before it ended is then read.
        try:
            is_under_way = _is_under_way(ledger, run, turn)
        except ClosedError:  # closing a bridge ends its turns, so the end may well be stored
            if events := reader.read():
                return True, events
            raise
        return is_under_way, reader.read()

    while True:
        is_under_way, events = await anyio.to_thread.run_sync(look)
        for event in events:
            yield event
            if isinstance(event, RunFinished):
                return
        if events:
            continue
        if not is_under_way:
            break
        if not follow:
            return
        await anyio.sleep(POLL_S)
    if reader.exists():
        yield await anyio.to_thread.run_sync(rebuild_end, ledger, run, turn, reader.count + 1)


def rebuild_end(ledger: Ledger, run: str, turn: int, seq: int) -> RunFinished:
    """The end of a turn that stored none, as far as the tables tell it."""
    record = ledger.runs.get(run)
    status = record.status if turn == record.turn else "died"
    died = Failure("died", "Its process ended without closing the turn. Its changes are recorded.")
    return RunFinished(
        run=run,
        turn=turn,
        seq=seq,
        status="failed" if status == "died" or status == "running" else status,
        changed_files=tuple(map(valid_unicode, ledger.changes.changed_files(run, turn))),
        denied=sum(call.was_refused for call in ledger.calls.of_run(run) if call.turn == turn),
        error=died if status in ("died", "running") else None,
    )


def _is_under_way(ledger: Ledger, run: str, turn: int) -> bool:
    record = ledger.runs.get(run)
    # The lock counts too, because the status is stored just before the last events are.
    return record.turn <= turn and (record.status == "running" or ledger.runs.is_live(run))
