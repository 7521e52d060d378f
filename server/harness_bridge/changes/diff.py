"""What a run changed, without what was there before it or what others did meanwhile."""

from collections.abc import Sequence

from harness_bridge.changes.history import by_path, in_effect, stretches
from harness_bridge.changes.merge import ConflictError, revert
from harness_bridge.changes.plan import is_folder
from harness_bridge.inert import one_line
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.changes import Changes, Step, lasting
from harness_tools.changes import Change
from harness_tools.diffs import git_patch

_SEEN = {
    "command": "seen during a command",
    "background": "seen during a background command",
    "quarantine": "seen during a command, and taken away because it would run by itself",
}


def run_diff(ledger: Ledger, run_id: str, *, turn: int | None = None) -> bytes:
    """A patch for `git apply`. The lines before its first file mark what commands changed."""
    store = ledger.changes
    if turn is None:
        steps = store.steps(ledger.runs.get(run_id).id)
    else:
        steps = in_effect(store, ledger.runs.get(run_id), turn)
    heading, patch = [], []
    for path, its_steps in by_path(steps).items():
        patch.append(git_patch(net_changes(store, its_steps)))
        if note := remark(its_steps, changed=bool(patch[-1])):
            heading.append(f"# {one_line(path)}: {note}\n".encode())
    return b"".join(heading + patch)


def remark(steps: Sequence[Step], *, changed: bool) -> str | None:
    """How a path's changes were seen, unless tools made all of them."""
    origins = {step.origin for step in steps if not step.undone}
    if "quarantine" in origins and not all(map(is_folder, steps)):
        return _SEEN["quarantine"]
    return next((_SEEN[origin] for origin in _SEEN if changed and origin in origins), None)


def net_changes(store: Changes, steps: Sequence[Step]) -> list[Change]:
    """One change for a path, or several where somebody else changed the same lines between."""
    steps = lasting(steps)
    if {step.undone for step in steps if step.origin != "undo"} == {True}:
        return []  # whether the undo wrote it, or found it put back by hand
    net: list[Change] = []
    for change in reversed(stretches(store, steps)):
        try:
            if net:
                before = revert(net[0].before, change.before, change.after)
                net[0] = Change(change.path, before, net[0].after)
                continue
        except ConflictError:
            pass
        net.insert(0, change)
    return [change for change in net if change.before != change.after]
