"""Ends a turn, however it went: the record is closed, and `run.finished` is emitted."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from harness_bridge.errors import BridgeError
from harness_bridge.events import Event, Failure, RunDiff, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.runs.checkouts import is_ours
from harness_bridge.undo import run_diff
from harness_tools.process.threads import finish_in_thread
from harness_tools.results import valid_unicode

logger = logging.getLogger(__name__)


async def end_turn(turn: Turn, gates: Iterable[Gate], end: RunFinished) -> None:
    """Store the turn's end, then emit it.

    The caller frees the turn before its next `await`, so whoever hears of the end can follow up.
    """
    end = replace(end, denied=sum(gate.recorder.denied for gate in gates))
    last_events: list[Event] = []
    try:
        await finish_in_thread(lambda: last_events.extend(_close_record(turn, end)))
    finally:  # also if asyncio cancels this task meanwhile, or readers would wait for ever
        for event in last_events:
            turn.emit(event)


def _close_record(turn: Turn, end: RunFinished) -> list[Event]:
    """Store the status and the state. Returns the turn's last events."""
    ledger, record = turn.ledger, turn.record
    try:
        changed = ledger.changes.changed_files(record.id, record.turn)
        end = replace(end, changed_files=tuple(map(valid_unicode, changed)))
        turn.finish(end.status)
        if not is_ours(record.root):
            return [end]
        return [RunDiff(diff=run_diff(ledger, record.id).decode(errors="backslashreplace")), end]
    except BridgeError as error:
        logger.error("The end of run %s was not recorded. %s", record.id, error)
        return [replace(end, status="failed", error=end.error or Failure("internal", str(error)))]
