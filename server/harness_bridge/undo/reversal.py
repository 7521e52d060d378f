"""Sends a plan down the one write path, and has the ledger note what it takes back."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness_bridge.ledger.changes import ChangeRecord, Changes
from harness_bridge.undo.plan import ReversalPlan
from harness_tools.text.changes import Change
from harness_tools.workspace.journal import Journal, JournalWrapper
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import write


def apply_plan(plan: ReversalPlan, workspace: Workspace, journal: Journal, store: Changes) -> None:
    """Write a plan's changes, and mark its steps as undone. It waits for locks and the disk."""
    if not plan.steps:
        return
    journal = _MarkingJournal(journal, store, plan.steps)
    if plan.changes:
        write(workspace, journal, plan.changes)
    else:  # somebody has put it all back by hand
        with journal.lock():
            journal.settle(journal.begin([]), applied=True)


@dataclass
class _MarkingJournal(JournalWrapper):
    store: Changes
    steps: Sequence[ChangeRecord]

    def begin(self, changes: Sequence[Change]) -> int:
        batch = self.journal.begin(changes)
        self.store.mark_reversal(batch, self.steps)
        return batch
