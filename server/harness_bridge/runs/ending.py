"""Ends a turn, however it went: the record is closed, and `run.finished` is emitted."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import anyio

from harness_bridge.errors import BridgeError
from harness_bridge.events import Event, Failure, Notice, RunDiff, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.harnesses.following import TurnError
from harness_bridge.runs.checkouts import is_ours
from harness_bridge.runs.worktrees.worktree import Worktree
from harness_bridge.undo import run_diff
from harness_tools.process.tasks import sole_error
from harness_tools.process.threads import finish_in_thread
from harness_tools.results import valid_unicode

logger = logging.getLogger(__name__)

_AFTER_A_START = ("timeout", "limit", "check_failed", "incomplete", "no_output")


async def end_turn(turn: Turn, gates: Iterable[Gate], end: RunFinished) -> None:
    """Store the turn's end, then emit it.

    The caller frees the turn before its next `await`, so whoever hears of the end can follow up.
    """
    end = replace(end, denied=sum(gate.recorder.denied for gate in gates))
    last_events: list[Event] = []
    try:
        if end.error and end.error.code not in _AFTER_A_START:
            await _remove_unused_worktree(turn)
    finally:
        try:
            await finish_in_thread(lambda: last_events.extend(_close_record(turn, end)))
        finally:  # also if asyncio cancels this task meanwhile, or readers would wait for ever
            for event in last_events:
                turn.emit(event)


async def _remove_unused_worktree(turn: Turn) -> None:
    """A harness that failed before its first call leaves nothing to review or to go on with."""
    ledger, record = turn.ledger, turn.record
    worktree = Worktree.of(record)
    if worktree and record.turn == 1 and not ledger.calls.last_number(record.id):
        from harness_bridge.runs.worktrees.discarding import discard_claimed  # seldom needed

        try:
            with anyio.CancelScope(shield=True):
                await discard_claimed(ledger, record, worktree, force=False)
        except BridgeError as error:
            turn.emit(Notice(text=f"The worktree stays. {error}"))
        else:
            turn.emit(Notice(text="The worktree is removed, since nothing was done in it."))


def failure_of(raised: Exception, turn: Turn) -> Failure:
    """How `run.finished` reports an exception."""
    match error := sole_error(raised):
        case TurnError():
            return error.failure
        case BridgeError():
            return Failure("launch_failed", str(error))
        case _:
            logger.error("Run %s failed unexpectedly", turn.record.id, exc_info=raised)
            return Failure("internal", f"{type(error).__name__}: {error}")


def _close_record(turn: Turn, end: RunFinished) -> list[Event]:
    """Store the status and the state. Returns the turn's last events."""
    ledger, record = turn.ledger, turn.record
    try:
        changed = ledger.changes.changed_files(record.id, record.turn)
        end = replace(end, changed_files=tuple(map(valid_unicode, changed)))
        turn.finish(end.status)
        if not is_ours(record):
            return [end]
        diff = run_diff(ledger, record.id).decode(errors="backslashreplace")
        worktree = Worktree.of(record) if record.root.exists() else None
        return [RunDiff(diff=diff, branch=worktree.branch if worktree else None), end]
    except BridgeError as error:
        logger.error("The end of run %s was not recorded. %s", record.id, error)
        return [replace(end, status="failed", error=end.error or Failure("internal", str(error)))]
