"""Keeps an undo from taking away what may be the only trace of something that it cannot put back.

Nothing tells which new file came from which old one: `gzip` leaves no mark. So once a run has lost
anything, every file that could hold it stays.
"""

from collections.abc import Collection, Mapping, Sequence

from harness_bridge.ledger.changes import ChangeRecord, GapRecord
from harness_tools.text.changes import Change
from harness_tools.text.quoting import quoted

_REASONS = {
    "lost": "what it held before was secret, unreadable or beyond a limit, and is not stored",
    "unread": "what it holds now could not be recorded",
}
_ARRIVED = "it was moved here from a place that undo does not cover"


def uncovered(gaps: Sequence[GapRecord]) -> dict[str, str]:
    """The changed paths that have no complete record, each with the reason."""
    return {gap.path: _REASONS[gap.kind] for gap in gaps if gap.kind in _REASONS}


def possible_traces(
    changes: Mapping[str, Change],
    steps: Mapping[str, Sequence[ChangeRecord]],
    gaps: Sequence[GapRecord],
    unrestored: Collection[str],
    stored: Collection[ChangeRecord],
) -> dict[str, str]:
    """Those of an undo's `changes` that must not be made, each with the reason.

    `gaps` are those of the whole run. `unrestored` are further paths whose old content is unknown.
    `stored` are steps that stay too, but whose old content is in the byte store.
    """
    lost = sorted({*unrestored, *(gap.path for gap in gaps if gap.kind == "lost")})
    outputs = {gap.path for gap in gaps if gap.kind == "output"}
    originals = {step.before.digest: step.path for step in stored if step.before}
    # Less is at stake there, and it happens daily, so only what commands created is kept for it.
    at_risk = sorted(outputs | {step.path for step in stored if step.origin == "ignored"})
    arrived = {gap.path for gap in gaps if gap.kind == "arrived"}
    staying = {change.after.digest for change in changes.values() if change.after}
    came = {s.after.digest for path in arrived for s in steps.get(path, ()) if s.after}
    traces = {}
    for path, change in changes.items():
        now = change.before
        if not (now and now.kind == "file" and now.size) or now.digest in staying:
            continue
        is_new = change.after is None or change.after.kind != "file"
        is_by_command = any(step.origin != "tool" for step in steps[path])
        if path in arrived or now.digest in came:
            traces[path] = _ARRIVED
        elif lost and (is_new or is_by_command):
            traces[path] = _trace_of(lost)
        elif is_new and now.digest in originals:
            traces[path] = _trace_of([originals[now.digest]])
        elif at_risk and is_new and is_by_command:
            traces[path] = _trace_of(at_risk)
    return traces


def _trace_of(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return f"it may be all that is left of {quoted(paths[0])}{more}"
