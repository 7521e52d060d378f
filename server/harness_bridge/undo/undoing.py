"""Undo and redo for a user or a host, at the root where the run worked."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness_bridge.errors import BridgeError, RefusalError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.changes import CallJournal
from harness_bridge.undo.history import in_effect
from harness_bridge.undo.plan import ReversalPlan, choose, plan_reversal
from harness_bridge.undo.reversal import apply_plan
from harness_tools.errors import ToolError
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import recover


def undo(
    ledger: Ledger,
    run_id: str,
    *,
    turn: int | None = None,
    paths: Sequence[str | os.PathLike[str]] = (),
    dry_run: bool = False,
) -> list[str]:
    """Take back a run's changes, and return the restored paths. A conflict refuses all of it."""
    if isinstance(paths, str):
        raise BridgeError(f"paths is a list. Write [{paths!r}].")
    with _at_root(ledger, run_id, dry_run) as (workspace, journal):
        named = [workspace.resolve(os.fspath(path), follow=False).path for path in paths]
        steps = choose(in_effect(ledger.changes, journal.run, turn), named)
        plan = _without_conflict(
            plan_reversal(workspace, ledger.changes, steps),
            "Fix these by hand, or undo the other paths by name.",
        )
        if not dry_run:
            apply_plan(plan, workspace, journal, ledger.changes)
    return plan.paths


def redo(ledger: Ledger, run_id: str, *, dry_run: bool = False) -> list[str]:
    """Take back a run's latest undo, and return the paths that changed."""
    with _at_root(ledger, run_id, dry_run) as (workspace, journal):
        undos = [step for step in ledger.changes.steps(run_id) if step.origin == "undo"]
        steps = [step for step in undos if step.batch == undos[-1].batch]
        plan = _without_conflict(
            plan_reversal(workspace, ledger.changes, steps), "Fix these by hand, then try again."
        )
        if not dry_run:
            apply_plan(plan, workspace, journal, ledger.changes)
    return plan.paths


def left_by_undo(ledger: Ledger, run_id: str, turn: int | None) -> dict[str, str]:
    """Each changed path that an undo of a whole run or turn leaves, with the reason."""
    steps = in_effect(ledger.changes, ledger.runs.get(run_id), turn)
    paths = sorted({step.path for step in steps if step.origin == "background"})
    return dict.fromkeys(paths, "it changed during a background command, perhaps by your hand")


@contextmanager
def _at_root(ledger: Ledger, run_id: str, dry_run: bool) -> Iterator[tuple[Workspace, CallJournal]]:
    run = ledger.runs.get(run_id)
    if not run.root.is_dir() or Path(os.path.realpath(run.root)) != run.root:
        raise RefusalError(f"{run.root}, where run {run.id} worked, is gone. Put it back first.")
    workspace, journal = Workspace(run.root), CallJournal(ledger.changes, run)
    try:
        if not dry_run:
            recover(workspace, journal)
        yield workspace, journal
    except ToolError as error:
        raise RefusalError(
            error.message.replace("Tell the user.", "Fix that, then try again.")
        ) from None


def _without_conflict(plan: ReversalPlan, advice: str) -> ReversalPlan:
    if plan.conflicts:
        raise RefusalError(f"{plan.explain_conflicts()}\n{advice}")
    return plan
