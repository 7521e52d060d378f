"""A conversation with one harness, as a host holds it."""

import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup

from harness_bridge.approvals.desk import Desk
from harness_bridge.approvals.requests import Answering
from harness_bridge.assembly import open_gate
from harness_bridge.errors import BridgeError
from harness_bridge.events import Event, Failure, RunFinished
from harness_bridge.runs.feed import Feed
from harness_bridge.runs.launch import Task, TurnError, run_harness
from harness_bridge.runs.turn import Turn
from harness_bridge.setting import Setting

logger = logging.getLogger(__name__)


class Run:
    """Made by `Bridge.start`. The methods speak of its latest turn."""

    def __init__(self, run: str, setting: Setting, answering: Answering, tasks: TaskGroup) -> None:
        self.id = run
        self._setting, self._answering, self._tasks = setting, answering, tasks
        self._feed = Feed()
        self._scope = anyio.CancelScope()

    def events(self) -> AsyncIterator[Event]:
        """Every event from the start of the turn, as it happens. The last is `RunFinished`."""
        return self._feed.read()

    async def result(self) -> RunFinished:
        return await self._feed.wait()

    def cancel(self) -> None:
        """End the harness and all that it started. The turn finishes as cancelled."""
        self._scope.cancel()

    def _begin(self, task: Task) -> None:
        held, ledger = ExitStack(), self._setting.ledger
        record = held.enter_context(ledger.runs.next_turn(self.id))
        self._feed, self._scope = Feed(), anyio.CancelScope()
        self._tasks.start_soon(self._take_turn, task, Turn(ledger, record, self._feed.add), held)

    async def _take_turn(self, task: Task, turn: Turn, held: ExitStack) -> None:
        end, gate = RunFinished(status="cancelled"), None
        try:
            with self._scope:
                desk, budget_s = Desk(turn, self._answering), task.manifest.call_budget_s
                async with open_gate(self._setting, turn, desk, budget_s=budget_s) as gate:
                    end = RunFinished(status="finished", text=await run_harness(task, gate, turn))
        except TurnError as error:
            end = RunFinished(status="failed", error=error.failure)
        except BridgeError as error:
            end = RunFinished(status="failed", error=Failure("internal", str(error)))
        finally:
            with held:
                turn.ledger.runs.finish_turn(turn.record, end.status)
            changed = turn.ledger.changes.changed_files(self.id, turn.record.turn)
            turn.emit(replace(end, changed_files=tuple(changed), denied=gate.denied if gate else 0))
