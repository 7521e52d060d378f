"""A run's steps, path by path."""

from collections.abc import Iterable, Sequence

from harness_bridge.ledger.changes import ChangeRecord, Changes, StoredEntry
from harness_bridge.ledger.runs import RunRecord
from harness_tools.text.changes import Change


def in_effect(store: Changes, run: RunRecord, turn: int | None) -> list[ChangeRecord]:
    """The steps of a run, or of one of its turns, that have not been undone."""
    run.require_turn(turn)
    return [
        step
        for step in store.steps(run.id)
        if step.origin != "undo" and not step.undone and turn in (None, step.turn)
    ]


def by_path(steps: Iterable[ChangeRecord]) -> dict[str, list[ChangeRecord]]:
    paths: dict[str, list[ChangeRecord]] = {}
    for step in steps:
        paths.setdefault(step.path, []).append(step)
    return dict(sorted(paths.items()))


def stretches(store: Changes, steps: Sequence[ChangeRecord]) -> list[Change]:
    """One path's steps, joined wherever nobody else changed it in between. Oldest first."""
    joined: list[tuple[StoredEntry | None, StoredEntry | None]] = []
    for step in steps:
        follows_on = joined and joined[-1][1] == step.before
        joined.append((joined.pop()[0] if follows_on else step.before, step.after))
    return [
        Change(steps[0].path, store.load(before), store.load(after))
        for before, after in joined
        if before != after
    ]
