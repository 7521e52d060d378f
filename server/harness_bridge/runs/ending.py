"""Ends a turn, however it went: the record is closed, and `run.finished` is emitted."""

import logging
from dataclasses import replace

from harness_bridge.errors import BridgeError
from harness_bridge.events import Failure, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.runs.turn import Turn
from harness_tools.results import valid_unicode

logger = logging.getLogger(__name__)


def end_turn(turn: Turn, gate: Gate | None, end: RunFinished) -> None:
    changed = []
    try:
        changed = turn.ledger.changes.changed_files(turn.record.id, turn.record.turn)
        turn.ledger.runs.finish_turn(turn.record, end.status)
    except BridgeError as error:
        logger.error("The end of run %s was not recorded. %s", turn.record.id, error)
        end = replace(end, status="failed", error=end.error or Failure("internal", str(error)))
    denied = gate.denied if gate else 0
    turn.emit(replace(end, changed_files=tuple(map(valid_unicode, changed)), denied=denied))
