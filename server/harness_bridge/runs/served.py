"""A run whose client somebody else starts."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from harness_bridge.approvals.desk import Desk
from harness_bridge.approvals.requests import Answering
from harness_bridge.assembly import open_gate
from harness_bridge.events import Event, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.runs.turn import Turn
from harness_bridge.setting import Setting


@asynccontextmanager
async def served_run(
    setting: Setting,
    scope: str,
    answering: Answering,
    budget_s: float,
    listener: Callable[[Event], None] | None,
) -> AsyncIterator[tuple[str, Gate]]:
    ledger = setting.ledger
    run = ledger.runs.create(setting.workspace.root, scope, None, setting.policy.base.name).id
    with ledger.runs.next_turn(run) as record:
        turn, gate = Turn(ledger, record, listener), None
        try:
            async with open_gate(setting, turn, Desk(turn, answering), budget_s=budget_s) as gate:
                yield run, gate
        finally:
            ledger.runs.finish_turn(record, "finished")
            changed = tuple(ledger.changes.changed_files(run, record.turn))
            turn.emit(
                RunFinished(
                    status="finished", changed_files=changed, denied=gate.denied if gate else 0
                )
            )
