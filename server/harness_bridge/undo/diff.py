"""What a run changed, without what was there before it or what others did meanwhile."""

from collections.abc import Sequence

from harness_bridge.ledger import Ledger
from harness_bridge.ledger.changes import ChangeRecord, Changes, lasting, shown
from harness_bridge.undo.checkouts import Overtaken, not_covered, overtaken, remarks_on
from harness_bridge.undo.history import by_path, in_effect, stretches
from harness_bridge.undo.merge import ConflictError, overrule, revert
from harness_tools.text.changes import Change
from harness_tools.text.diffs import git_patch
from harness_tools.text.escaping import escape_line
from harness_tools.text.quoting import quoted

_SEEN = {
    "command": "seen during a command",
    "background": "seen during a background command",
    "quarantine": "seen during a command, and taken away because it would run by itself",
}
_IGNORED = "changed during a command. Git ignores it, so it is not shown, but undo covers it"
_NOT_SHOWN = "changed, but too large or one of too many to be in the patch"
_MIXED = "includes what somebody else changed in the same lines, between two of the run's edits"


def run_diff(ledger: Ledger, run_id: str, *, turn: int | None = None) -> bytes:
    """A patch for `git apply`. The lines before its first file mark what tools did not do alone."""
    store, run = ledger.changes, ledger.runs.get(run_id)
    steps = store.steps(run.id) if turn is None else in_effect(store, run, turn)
    by_git, note = overtaken(store, run.id), not_covered(ledger, run.id, turn)
    heading, patch = [f"# {note}\n".encode()] if note else [], []
    for path, its_steps in by_path(steps).items():
        change, remarks = net_change(store, its_steps, by_git)
        patch.append(git_patch([change] if change and change.can_be_shown else []))
        heading += [f"# {escape_line(quoted(path))}: {remark}\n".encode() for remark in remarks]
    # A run that changed only ignored files has an empty patch, which programs test for.
    return b"".join(heading + patch) if shown(steps) else b""


def net_change(
    store: Changes, steps: Sequence[ChangeRecord], by_git: Overtaken
) -> tuple[Change | None, list[str]]:
    """All that happened to one path, and what a reader should know of how it came about."""
    if not shown(steps):
        is_due = any(s.origin == "ignored" and not (s.undone or s.is_of_folder) for s in steps)
        return None, [_IGNORED] if is_due else []
    change, is_mixed = _joined(store, lasting(steps))
    if change and change.before == change.after:
        change = None
    has_content = change is not None and not change.is_of_folder
    origins = {step.origin for step in steps if not step.undone}
    if "quarantine" in origins and not all(step.is_of_folder for step in steps):
        remarks = [_SEEN["quarantine"]]
    else:
        remarks = [_SEEN[origin] for origin in _SEEN if has_content and origin in origins][:1]
    if change and not change.can_be_shown:
        remarks.append(_NOT_SHOWN)
    if has_content:
        remarks += remarks_on(steps, by_git) or ([_MIXED] if is_mixed else [])
    return change, remarks


def _joined(store: Changes, steps: Sequence[ChangeRecord]) -> tuple[Change | None, bool]:
    """A path's steps as one change, and whether that includes somebody else's change."""
    is_undone = {step.undone for step in steps if step.origin != "undo"} == {True}
    # Whether the undo wrote it, or found it put back by hand.
    parts = [] if is_undone else stretches(store, steps)
    if not parts:
        return None, False
    before, is_mixed = parts[-1].before, False
    for earlier in reversed(parts[:-1]):
        try:
            before = revert(before, earlier.before, earlier.after)
        except ConflictError:
            before, is_mixed = overrule(before, earlier.before, earlier.after), True
    return Change(parts[-1].path, before, parts[-1].after), is_mixed
