"""run_changes and run_undo: the model's own view of its run, under the policy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
from pydantic import Field

from harness_bridge.errors import RefusalError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.changes import ChangeRecord
from harness_bridge.ledger.runs import RunRecord
from harness_bridge.undo.checkouts import not_covered, overtaken
from harness_bridge.undo.diff import net_change
from harness_bridge.undo.history import by_path
from harness_bridge.undo.plan import plan_reversal, undo_scope
from harness_bridge.undo.reversal import apply_plan
from harness_bridge.undo.undoing import result_of
from harness_policy import Action, Category, Decision
from harness_tools.errors import ToolError
from harness_tools.results import Result, withheld
from harness_tools.text.diffs import readable_diff
from harness_tools.text.paging import page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Preview, Tool, ToolCall

_LISTED = 50


class ChangesArguments(Arguments):
    """The arguments of run_changes."""

    offset: int = Field(default=0, ge=0)


def visible_changes(ledger: Ledger, run: str, may_read: Callable[[str], bool]) -> tuple[str, int]:
    """A run's diff for a model, and how many changed files it may not see."""
    notes, shown, hidden = [], [], 0
    by_git = overtaken(ledger.changes, run)
    for path, steps in by_path(ledger.changes.steps(run)).items():
        change, remarks = net_change(ledger.changes, steps, by_git)
        if not may_read(path):
            hidden += change is not None and not change.is_of_folder
            continue
        shown += [change] if change else []
        notes += [f"{quoted(path)}: {remark}\n" for remark in remarks]
    return "".join(notes) + readable_diff(shown), hidden


class ShowChanges(ToolCall):
    """Shows the run's diff, without the paths that the model may not read."""

    def __init__(
        self, ledger: Ledger, run: RunRecord, arguments: ChangesArguments, context: Context
    ) -> None:
        self._ledger, self._run = ledger, run
        self._offset, self._context = arguments.offset, context
        self.actions = [Action(Category.READ, context.tool, ".", surveys=True)]

    async def apply(self) -> Result:
        return Result(await anyio.to_thread.run_sync(self._report))

    def _report(self) -> str:
        diff, hidden = visible_changes(self._ledger, self._run.id, self._context.may_read)
        lines, note = diff.split("\n")[:-1], not_covered(self._ledger, self._run.id)
        text = page(lines, self._offset, if_empty="There are no changes to show.")
        return "\n".join(filter(None, [note, text])) + withheld(hidden)


class UndoArguments(Arguments):
    """The arguments of run_undo."""

    paths: list[str] = Field(default_factory=list)
    """Files or folders. Default: all."""


class UndoChanges(ToolCall):
    """Takes back the run's changes. The policy decides each path that this would touch."""

    def __init__(
        self, ledger: Ledger, run: RunRecord, arguments: UndoArguments, context: Context
    ) -> None:
        self._ledger, self._store, self._run = ledger, ledger.changes, run
        self._paths, self._context = arguments.paths, context

    async def name_actions(self) -> None:
        self.actions = await anyio.to_thread.run_sync(self._choose_steps)

    def _choose_steps(self) -> list[Action]:
        named = [self._context.workspace.resolve(path, follow=False).path for path in self._paths]
        try:
            self._scope = undo_scope(self._store, self._run, None, named)
        except RefusalError as error:
            raise ToolError("not_found", f"{error} Call run_changes to see them.") from None
        return [self._action(path, steps) for path, steps in by_path(self._scope.steps).items()]

    def _action(self, path: str, steps: list[ChangeRecord]) -> Action:
        released = any(step.origin == "quarantine" for step in steps)
        return Action(
            Category.WRITE if steps[0].before else Category.DELETE,
            self._context.tool,
            path,
            creates=self._context.workspace.status(path) is None,
            caution="A command made this, and it would run by itself." if released else None,
        )

    async def prepare(self, decision: Decision) -> None:
        self._plan = await anyio.to_thread.run_sync(
            plan_reversal, self._context.workspace, self._store, self._scope
        )
        if self._plan.conflicts:
            advice = "Undo the other paths by name, and edit these."
            raise ToolError("stale", f"{self._plan.explain_conflicts()}\n{advice}")

    def preview(self) -> Preview:
        changes = self._plan.changes
        shown = [change for change in changes if self._context.may_read(change.path)]
        return Preview(
            f"undo: {super().preview().summary}",
            readable_diff(shown) + withheld(len(changes) - len(shown)),
            "diff",
            repr(
                [(c.path, [e and (e.digest, e.mode) for e in (c.before, c.after)]) for c in changes]
            ),
        )

    async def apply(self) -> Result:
        plan, context = self._plan, self._context
        await anyio.to_thread.run_sync(
            apply_plan, plan, context.workspace, context.journal, self._store
        )
        return Result(await anyio.to_thread.run_sync(self._report))

    def _report(self) -> str:
        done, may_read = result_of(self._plan), self._context.may_read
        lines = []
        if done.left:
            lines.append("The undo is only partial. Tell the user. These stay as they are:")
            left = [f"{quoted(path)}: {why}" for path, why in done.left.items() if may_read(path)]
            lines.append("\n".join(left[:_LISTED]) + withheld(len(done.left) - len(left)))
            if len(left) > _LISTED:
                lines.append(f"[And {len(left) - _LISTED:,} more.]")
        if done:
            visible = list(filter(may_read, done))
            lines.append("Restored these. Read a file again before you edit it.")
            taken = (quoted(p) + (" (removed)" if p in done.removed else "") for p in visible)
            lines.append("\n".join(taken) + withheld(len(done) - len(visible)))
        note = not_covered(self._ledger, self._run.id)
        return "\n".join(filter(None, [*(lines or ["There is nothing to undo."]), note]))


def run_tools(ledger: Ledger, run: RunRecord) -> list[Tool[Any]]:
    return [
        Tool(
            "run_changes",
            "Review what this run alone has changed so far, as a diff.",
            ChangesArguments,
            partial(ShowChanges, ledger, run),
            [Category.READ],
        ),
        Tool(
            "run_undo",
            "Take back this run's changes to files. The user's own edits are kept.",
            UndoArguments,
            partial(UndoChanges, ledger, run),
            [Category.WRITE, Category.DELETE],
        ),
    ]
