"""A run's edits to files that a switch, a merge or a stash has also written.

What git wrote is no step of the run: without HEAD and the index, taking it back would leave the
files of one branch on another. But it tells which of the run's edits the files still hold.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness_bridge.ledger import Ledger
from harness_bridge.ledger.calls import CallRecord
from harness_bridge.ledger.changes import ChangeRecord, Changes, StoredEntry
from harness_bridge.undo.history import by_path
from harness_tools.text.escaping import escape_line

REPLACED = "git has since put another version here. The run's edit may be in a commit or a stash"
RESOLVES = "the run's edit resolves a conflict, and taking it back would put the markers back"
_MARKER = re.compile(rb"^<{7,} ", re.MULTILINE)
_LISTED = 10


@dataclass(frozen=True)
class Overtaken:
    """The steps that cannot be taken back as if git had written nothing."""

    replaced: set[ChangeRecord] = field(default_factory=set)
    """Made to a version of the file that is no longer the one checked out."""
    resolving: set[ChangeRecord] = field(default_factory=set)
    """Made to the conflict markers that git wrote."""


def overtaken(store: Changes, run_id: str) -> Overtaken:
    found = Overtaken()
    if not (written := by_path(store.written_by_git(run_id))):
        return found
    for path, steps in by_path(store.steps(run_id)).items():
        edits = [step for step in steps if step.origin != "undo" and not step.is_of_folder]
        if edits and path in written:
            _sort_out(store, sorted([*edits, *written[path]], key=lambda s: s.batch), found)
    return found


def _sort_out(store: Changes, history: Sequence[ChangeRecord], found: Overtaken) -> None:
    """Go back through one path's history. A switch away and back again cancels out."""
    wanted: ChangeRecord | None = None  # the write whose content has yet to be traced
    edits: list[ChangeRecord] = []
    for step in reversed(history):
        if step.origin != "git":
            (found.replaced.add if wanted else edits.append)(step)
            continue
        if edits and _has_markers(store, step.after) and not _has_markers(store, step.before):
            found.resolving.update(edits)
            edits = []
        wanted = wanted or step
        if _content(step.before) == _content(wanted.after):
            wanted = None


def _content(entry: StoredEntry | None) -> tuple[str, str] | None:
    return (entry.kind, entry.digest) if entry else None  # git does not keep a whole mode


def _has_markers(store: Changes, stored: StoredEntry | None) -> bool:
    entry = store.load(stored)
    return bool(entry and entry.can_be_shown and _MARKER.search(entry.data))


def remarks_on(steps: Iterable[ChangeRecord], found: Overtaken) -> list[str]:
    """What a reader of one path's diff should know."""
    standing = {step for step in steps if not step.undone}
    remarks = []
    if not standing.isdisjoint(found.replaced):
        remarks.append(REPLACED)
    if not standing.isdisjoint(found.resolving):
        remarks.append("includes the resolution of a conflict, shown against git's markers")
    return remarks


def not_covered(ledger: Ledger, run_id: str, turn: int | None = None) -> str:
    """A sentence on what the run had git do, which neither its diff nor its undo holds."""
    calls, wrote = ledger.calls.of_run(run_id), ledger.changes.calls_that_had_git_write(run_id)
    done = [call for call in calls if call.outcome == "ok" and turn in (None, call.turn)]
    named = [escape_line(name) for call in done if (name := _name(call, call.number in wrote))]
    if len(named) > _LISTED:
        named[_LISTED:] = [f"and {len(named) - _LISTED:,} more"]
    return f"Not covered by diff or undo, because git did it: {', '.join(named)}." if named else ""


def _name(call: CallRecord, wrote: bool) -> str | None:
    arguments = call.arguments
    match call.tool, arguments:
        case "git_commit", _ if wrote:
            return "the picks of a rebase"
        case "git_switch", {"ref": ref}:
            return f"the switch to {ref}"
        case "git_merge", _ if arguments.get("abort"):
            return "an abort"
        case "git_merge", _:
            return f"the merge of {arguments.get('ref') or 'the upstream'}"
        case "git_stash", {"action": "push" | "pop" as action}:
            return f"a stash {action}"
        case "git_branch", {"delete": name} if name:
            return f"the deletion of the branch {name}"
    return None
