"""Undo and redo for a user or a host, at the root where the run worked."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from harness_bridge.errors import BridgeError, RefusalError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.journal import CallJournal
from harness_bridge.undo.checkouts import not_covered
from harness_bridge.undo.plan import ReversalPlan, UndoScope, plan_reversal, undo_scope
from harness_bridge.undo.reversal import apply_plan
from harness_tools.errors import ToolError
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import recover


class UndoResult(list[str]):
    """The paths that an undo or a redo changed, with what else is known of them."""

    root: Path
    """The folder that they are in."""
    removed: frozenset[str] = frozenset()
    """Those that are gone now."""
    observed: frozenset[str] = frozenset()
    """Those that changed while a command ran, and so perhaps by somebody else's hand."""
    left: Mapping[str, str] = MappingProxyType({})
    """Each changed path that was not taken back, with the reason. If any, the undo is partial."""
    note: str = ""
    """A sentence on the run's switches, merges and stashes, which an undo does not take back."""


def result_of(plan: ReversalPlan) -> UndoResult:
    result = UndoResult(plan.paths)
    result.removed = frozenset(c.path for c in plan.changes if not c.after).intersection(result)
    by_commands = (step.path for step in plan.steps if step.origin not in ("tool", "undo"))
    result.observed, result.left = frozenset(by_commands).intersection(result), plan.left
    return result


def undo(
    ledger: Ledger,
    run_id: str,
    *,
    turn: int | None = None,
    paths: Sequence[str | os.PathLike[str]] = (),
    dry_run: bool = False,
) -> UndoResult:
    """Take back a run's changes, as far as nothing is lost by it. A conflict refuses all of it."""
    if isinstance(paths, str):
        raise BridgeError(f"paths is a list. Write [{paths!r}].")
    with _at_root(ledger, run_id, dry_run) as (workspace, journal):
        named = [workspace.resolve(os.fspath(path), follow=False).path for path in paths]
        scope = undo_scope(ledger.changes, journal.run, turn, named)
        plan = _without_conflict(
            plan_reversal(workspace, ledger.changes, scope, released=named),
            "Fix these by hand, or undo the other paths by name.",
        )
        if not dry_run:
            apply_plan(plan, workspace, journal, ledger.changes)
    result = result_of(plan)
    result.note = not_covered(ledger, run_id, turn)
    result.root = workspace.root
    return result


def redo(ledger: Ledger, run_id: str, *, dry_run: bool = False) -> UndoResult:
    """Take back a run's latest undo."""
    with _at_root(ledger, run_id, dry_run) as (workspace, journal):
        undos = [step for step in ledger.changes.steps(run_id) if step.origin == "undo"]
        scope = UndoScope([step for step in undos if step.batch == undos[-1].batch])
        plan = _without_conflict(
            plan_reversal(workspace, ledger.changes, scope), "Fix these by hand, then try again."
        )
        if not dry_run:
            apply_plan(plan, workspace, journal, ledger.changes)
    result = result_of(plan)
    result.root = workspace.root
    return result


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
        raise RefusalError(f"{plan.explain_conflicts()}\n{advice}", code="conflict")
    return plan
