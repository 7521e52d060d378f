"""From two snapshots, and what tools wrote in between, to the changes that a command made."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness_tools.commands.tracking import limits
from harness_tools.commands.tracking.contents import Contents, UnknownContentError
from harness_tools.commands.tracking.snapshot import (
    UNREADABLE,
    Role,
    Snapshot,
    enclosing,
    identity,
    is_folder,
)
from harness_tools.sandbox.marks import BUILD_OUTPUT
from harness_tools.text.changes import Change, Entry, FileEntry
from harness_tools.workspace.journal import Gap, Written


@dataclass(frozen=True)
class Found:
    """A change that no tool made."""

    change: Change
    is_ignored: bool
    precedes: int | None = None
    """The batch of a tool that wrote over it before it was seen."""


@dataclass
class Difference:
    """What changed between two snapshots, and what undo cannot know of it."""

    found: list[Found] = field(default_factory=list)
    gaps: dict[str, Gap] = field(default_factory=dict)


class SnapshotComparison:
    """Compares two snapshots path by path."""

    def __init__(
        self,
        old: Snapshot,
        new: Snapshot,
        contents: Contents,
        folder_role: Callable[[str], Role],
        recorded: Collection[str],
    ) -> None:
        """`recorded` are ignored files with earlier changes, which undo must be able to reach."""
        self._old, self._new, self._contents = old, new, contents
        self._folder_role, self._recorded = folder_role, recorded

    def compare(
        self, paths: Collection[str], written: Mapping[str, Sequence[Written]]
    ) -> Difference:
        """The changes to `paths`, apart from what is `written` in the journal already."""
        result = Difference(gaps=dict(self._gaps_in_unwatched()))
        old, new = self._old.stamps, self._new.stamps
        moved_away = {identity(old[p]) for p in paths if p in old and not is_folder(old[p])}
        for path in sorted(paths):
            role = self._role(path)
            is_new = path not in old and path not in written
            was_moved_here = is_new and path in new and identity(new[path]) in moved_away
            # A new ignored file is in nobody's way, and may be a log or a build's.
            is_covered = role is Role.SOURCE or (role is Role.IGNORED and not is_new)
            if is_covered or was_moved_here or is_folder(new.get(path)):
                self._add(result, path, role is not Role.SOURCE, written.get(path, ()))
        result.found = _within_limits(self._without_bare_folders(result.found))
        return result

    def _role(self, path: str) -> Role:
        roles = [
            self._folder_role(f"{path}/") if is_folder(side.stamps[path]) else side.role(path)
            for side in (self._old, self._new)
            if path in side.stamps
        ]
        return min(roles, key=list(Role).index, default=Role.SOURCE)

    def _add(
        self, result: Difference, path: str, is_ignored: bool, written: Sequence[Written]
    ) -> None:
        try:
            before = self._contents.before(path)
        except UnknownContentError:
            if not written:
                if not self._is_same_file(path):
                    result.gaps[path] = "lost"
                return
            before = written[0].change.before
        for step in written:
            if step.is_exact and step.change.before != before:
                change = Change(path, before, step.change.before)
                result.found.append(Found(change, is_ignored, step.batch))
            before = step.change.after
        try:
            after = self._contents.after(path)
        except UnknownContentError:
            if written and self._is_as_written(path, written[-1]):
                return
            # What was there is kept all the same, for when the path is free again.
            result.gaps[path], after = "unread", None
        may_pass = is_ignored and not written and path not in self._recorded
        if before != after and not (may_pass and _only_grew(before, after)):
            result.found.append(Found(Change(path, before, after), is_ignored))

    def _is_same_file(self, path: str) -> bool:
        """Whether only its time of change differs, as after a new hard link."""
        old, new = self._old.stamps[path], self._new.stamps.get(path)
        return new is not None and old[:4] == new[:4]

    def _is_as_written(self, path: str, step: Written) -> bool:
        after = step.change.after
        return after is not None and after.size == self._new.stamps[path][2]

    def _gaps_in_unwatched(self) -> Iterator[tuple[str, Gap]]:
        old, new = self._old, self._new
        for folder, count in new.unwatched.items():
            if count == UNREADABLE and old.unwatched.get(folder) != UNREADABLE:
                was_there = folder[:-1] in old.stamps or folder in old.unwatched or not folder
                yield folder[:-1] or ".", "lost" if was_there else "unread"
        for folder, count in old.unwatched.items():
            now = new.unwatched.get(folder)
            if now is None:
                is_hidden = enclosing(folder, new.unwatched) is not None
                has_shrunk = not (is_hidden or is_folder(new.stamps.get(folder[:-1])))
            else:
                has_shrunk = UNREADABLE < now < count
            if has_shrunk and "cache" not in folder.rsplit("/", 2)[-2]:
                is_output = BUILD_OUTPUT.search(folder) or folder.endswith("site-packages/")
                yield folder[:-1], "output" if is_output else "lost"

    def _without_bare_folders(self, found: list[Found]) -> list[Found]:
        """Without the new folders that hold nothing but what undo does not cover."""
        made = {f.change.path for f in found if _is_new_folder(f.change)}
        if not made:
            return found
        needed = folders_above(f.change.path for f in found if f.change.path not in made)
        inside = [p for p in self._new.stamps.keys() - self._old.stamps.keys() if p not in made]
        occupied = folders_above([*inside, *self._new.unwatched])
        empty = {f.change.path for f in found if not f.is_ignored} & made - occupied
        kept = needed | empty | folders_above(empty)
        return [f for f in found if f.change.path not in made or f.change.path in kept]


def in_batches(found: Sequence[Found]) -> dict[tuple[bool, int | None], list[Change]]:
    """The changes by whether they are ignored and by what they precede, as the journal takes them.

    In each batch removals come first, from the inside out, then new folders, then the rest.
    """

    def order(item: Found) -> tuple[int, int, str]:
        change = item.change
        if (change.after or change.before or Entry("file", b"", 0)).kind != "folder":
            return 3 if change.after else 0, 0, change.path
        return (2, 0, change.path) if change.after else (1, -len(change.path), change.path)

    batches: defaultdict[tuple[bool, int | None], list[Change]] = defaultdict(list)
    for item in sorted(found, key=order):
        batches[item.is_ignored, item.precedes].append(item.change)
    return batches


def _within_limits(found: list[Found]) -> list[Found]:
    """Beyond the limits, new content is recorded by its digest. Old content is always stored."""
    room, places, kept = limits.MAX_NEW_BYTES, limits.MAX_NEW_FILES, []
    for item in sorted(found, key=lambda item: item.change.after.size if item.change.after else 0):
        change, after = item.change, item.change.after
        if isinstance(after, FileEntry):
            if item.is_ignored or after.size > room or not places:
                change = Change(change.path, change.before, after.without_content())
            else:
                room, places = room - after.size, places - 1
        kept.append(Found(change, item.is_ignored, item.precedes))
    return kept


def _only_grew(before: Entry | None, after: Entry | None) -> bool:
    """Whether a file was merely appended to, like a log, so that nothing is lost."""
    return (
        isinstance(before, FileEntry)
        and isinstance(after, FileEntry)
        and before.mode == after.mode
        and after.begins_with(before)
    )


def _is_new_folder(change: Change) -> bool:
    return change.before is None and change.after is not None and change.after.kind == "folder"


def folders_above(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders
