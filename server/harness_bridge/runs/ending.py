"""Ends a turn, however it went: the record is closed, and `run.finished` is emitted."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from harness_bridge.errors import BridgeError
from harness_bridge.events import Failure, RunDiff, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.runs.checkouts import is_ours
from harness_bridge.undo import run_diff
from harness_tools.results import valid_unicode

logger = logging.getLogger(__name__)


def end_turn(turn: Turn, gates: Iterable[Gate], end: RunFinished) -> None:
    changed = []
    try:
        changed = turn.ledger.changes.changed_files(turn.record.id, turn.record.turn)
        turn.ledger.runs.finish_turn(turn.record, end.status)
        if is_ours(turn.record.root):
            patch = run_diff(turn.ledger, turn.record.id)
            turn.emit(RunDiff(diff=patch.decode(errors="backslashreplace")))
    except BridgeError as error:
        logger.error("The end of run %s was not recorded. %s", turn.record.id, error)
        end = replace(end, status="failed", error=end.error or Failure("internal", str(error)))
    denied = sum(gate.recorder.denied for gate in gates)
    turn.emit(replace(end, changed_files=tuple(map(valid_unicode, changed)), denied=denied))
