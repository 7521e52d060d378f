"""Puts together the gate of one turn."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from harness_bridge import events
from harness_bridge.gate import Gate
from harness_bridge.gate.approvals import Approvals
from harness_bridge.gate.policy_checker import PolicyChecker
from harness_bridge.gate.turn import Turn
from harness_bridge.ledger.changes import CallJournal
from harness_bridge.ledger.pruning import prune_when_due
from harness_bridge.project import Project
from harness_bridge.toolset.builtin import open_toolset
from harness_tools.tool import Tool
from harness_tools.workspace.stamps import Stamps
from harness_tools.workspace.writer import recover


@asynccontextmanager
async def open_gate(
    project: Project,
    turn: Turn,
    approvals: Approvals,
    *,
    budget_s: float,
    extra_tools: Sequence[Tool[Any]] = (),
    notices: Sequence[str] = (),
) -> AsyncIterator[Gate]:
    """Emits `run.started` once the gate stands."""
    workspace, policy, ledger, record = project.workspace, project.policy, turn.ledger, turn.record
    recover(workspace, CallJournal(ledger.changes, record))
    stamps = Stamps(record.memory.get("stamps"))
    async with open_toolset(project, record) as toolset:
        checker = PolicyChecker(policy, toolset.facts, partial(ledger.grants.in_force, record))
        tools = [*toolset.tools, *extra_tools]
        gate = Gate(turn, workspace, tools, checker, approvals, stamps, budget_s)
        turn.emit(
            events.RunStarted(
                harness=record.harness,
                root=str(workspace.root),
                policy=policy.base.name,
                sandboxed=toolset.facts.sandboxed,
                notices=(*policy.notices, *toolset.notices, *notices),
            )
        )
        prune_when_due(ledger.folder)
        try:
            yield gate
        finally:
            record.memory["stamps"] = stamps.save()
    gate.recorder.report_changes()
