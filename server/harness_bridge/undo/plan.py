"""Works out the writes that take recorded steps back. Nothing here changes a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from harness_bridge.errors import RefusalError
from harness_bridge.ledger.changes import ChangeRecord, Changes
from harness_bridge.undo.history import by_path, stretches
from harness_bridge.undo.merge import ConflictError, revert
from harness_tools.errors import ToolError
from harness_tools.text.changes import Change, Entry
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.umask import current_umask


@dataclass(frozen=True)
class ReversalPlan:
    """The writes that take some steps back, or the conflicts that prevent it."""

    changes: list[Change]
    """In the order in which they can be written."""
    steps: list[ChangeRecord]
    """Those that the changes take back."""
    conflicts: Mapping[str, str]
    """What has happened to each path that cannot be taken back. If any, nothing may be written."""

    @property
    def paths(self) -> list[str]:
        """The files and links, and each folder that is not there just to hold one of them."""
        holding = {folder for change in self.changes for folder in folders_of(change.path)}
        return sorted(c.path for c in self.changes if c.path not in holding or not is_folder(c))

    def explain_conflicts(self) -> str:
        lines = [f"  {path}: {reason}" for path, reason in list(self.conflicts.items())[:50]]
        return "\n".join(["Nothing was touched, because of later changes:", *lines])


def folders_of(path: str) -> list[str]:
    """The folders that hold a path, from the innermost, without the root."""
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def is_folder(change: Change | ChangeRecord) -> bool:
    return all(side is None or side.kind == "folder" for side in (change.before, change.after))


def choose(steps: Sequence[ChangeRecord], named: Sequence[str]) -> list[ChangeRecord]:
    """The steps that an undo takes back: of all paths, or of the named files and folders."""
    chosen: set[ChangeRecord] = set()
    for name in named or ["."]:
        within = [s for s in steps if name == "." or f"{s.path}/".startswith(f"{name}/")]
        if named and not within:
            raise RefusalError(f"The run has no change to {name} to undo.")
        # Taking back what came before the quarantine as well would remove the file again.
        latest = [s.batch for s in within if s.origin == "quarantine" and s.path == name][-1:]
        released = [s for s in within if s.batch in latest]
        chosen.update(released or _ordinary(within, background=name != "."))
    holding = {folder for step in chosen for folder in folders_of(step.path)}
    return [s for s in steps if s in chosen or (s.path in holding and is_folder(s))]


def _ordinary(steps: Sequence[ChangeRecord], *, background: bool) -> list[ChangeRecord]:
    # While a command runs in the background, a change may just as well be the user's.
    return [
        s for s in steps if s.origin != "quarantine" and (background or s.origin != "background")
    ]


def plan_reversal(
    workspace: Workspace, store: Changes, steps: Sequence[ChangeRecord]
) -> ReversalPlan:
    changes: dict[str, Change] = {}
    conflicts: dict[str, str] = {}
    for path, its_steps in by_path(steps).items():
        try:
            wanted = current = workspace.entry(path)
            for stretch in reversed(stretches(store, its_steps)):
                wanted = revert(wanted, stretch.before, stretch.after)
        except ConflictError as error:
            conflicts[path] = str(error)
        except ToolError as error:
            conflicts[path] = error.message
        else:
            if wanted != current:
                changes[path] = Change(path, current, wanted)
    kept = _keep_folders_in_use(workspace, changes, conflicts)
    _add_missing_folders(workspace, changes, conflicts)
    removals = sorted((path for path in changes if not changes[path].after), reverse=True)
    ordered = [changes[path] for path in removals + sorted(changes.keys() - removals)]
    return ReversalPlan(ordered, [step for step in steps if step.path not in kept], conflicts)


def _keep_folders_in_use(
    workspace: Workspace, changes: dict[str, Change], conflicts: dict[str, str]
) -> set[str]:
    kept = set()
    for path in sorted(changes, reverse=True):  # the innermost first
        before, after = changes[path].before, changes[path].after
        if before and before.kind == "folder" and not (after and after.kind == "folder"):
            inside = (changes.get(f"{path}/{name}") for name in os.listdir(workspace.root / path))
            if all(change and change.after is None for change in inside):
                continue
            if after:
                conflicts[path] = "it is a folder that holds other files now"
            kept.add(changes.pop(path).path)
    return kept


def _add_missing_folders(
    workspace: Workspace, changes: dict[str, Change], conflicts: dict[str, str]
) -> None:
    needed = {f for change in changes.values() if change.after for f in folders_of(change.path)}
    for folder in sorted(needed):
        if folder in changes:
            there = changes[folder].after
        elif (there := _kind_at(workspace, folder)) is None:
            there = Entry("folder", b"", 0o777 & ~current_umask())
            changes[folder] = Change(folder, None, there)
        if there is None or there.kind != "folder":
            conflicts[folder] = "it is no longer a folder"


def _kind_at(workspace: Workspace, path: str) -> Entry | None:
    try:
        return workspace.entry(path)
    except ToolError:  # too large or too special to read, so at any rate not a folder
        return Entry("file", b"", 0)
