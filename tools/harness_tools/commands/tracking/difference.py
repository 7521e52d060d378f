"""From two snapshots of the workspace to the changes between them."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from harness_tools.commands.tracking.copies import FileCopies, FileCopy
from harness_tools.commands.tracking.scan import Scan
from harness_tools.sandbox.inventory import Tree
from harness_tools.text.changes import Change, Entry
from harness_tools.workspace.paths import Workspace

# A generator may write without end, and all of a batch is in memory.
MAX_FILES = 2_000
MAX_BYTES = 48 * 1024 * 1024


@dataclass(frozen=True)
class Snapshot:
    """The workspace at one moment: a scan, and copies of the files that git cannot restore."""

    scan: Scan
    copies: Mapping[str, FileCopy | None]
    """Of each loose path. None where nothing is."""


@dataclass
class Difference:
    """What changed between two snapshots."""

    changes: list[Change] = field(default_factory=list)
    unrecorded: list[str] = field(default_factory=list)
    """Changed, but with a content before or after that is secret, too large or unknown."""


def compare(
    old: Snapshot,
    now: Mapping[str, FileCopy | None],
    known: Mapping[str, Entry | None],
    copies: FileCopies,
) -> Difference:
    """Find the changes from `old` to `now`.

    `known` is what some paths held, according to git or to the file tools.
    """
    found, room = Difference(), MAX_BYTES
    for path, copy in sorted(now.items()):
        earlier = old.copies.get(path)
        if path in known:
            existed = known[path] is not None
        elif path in old.copies:
            existed = earlier is not None
            if earlier and copy and not copy.differs_from(earlier):
                continue
        else:  # it may have been there all along, and ignored until now
            existed = old.scan.tree.kind(path) == "file"
        if not existed and copy is None:
            continue
        if room <= 0 or len(found.changes) >= MAX_FILES:
            found.unrecorded.append(path)
            continue
        before = known[path] if path in known else copies.entry(earlier) if earlier else None
        after = copies.entry(copy) if copy else None
        if existed != (before is not None) or (copy is None) != (after is None):
            found.unrecorded.append(path)
        elif before != after:
            found.changes.append(Change(path, before, after))
            room -= sum(len(entry.data) for entry in (before, after) if entry)
    return found


def with_modes_of(entry: Entry, copy: FileCopy | None) -> Entry:
    """A committed entry with the file's current mode, since git stores only the execute bit."""
    now = copy.stored if copy else None
    if now and now.kind == entry.kind and (now.mode ^ entry.mode) & 0o100 == 0:
        return replace(entry, mode=now.mode)
    return entry


def with_folders(
    changes: Collection[Change], old: Tree, workspace: Workspace, spared: Collection[str]
) -> list[Change]:
    """The changes plus the folders that were made or removed, in the write path's order."""
    gone = [change for change in changes if change.after is None]
    rest = [change for change in changes if change.after is not None]
    removed = [
        Change(folder, Entry("folder", b"", 0o755), None)
        for folder in reversed(_folders_above(gone))
        if folder not in spared and not (workspace.root / folder).is_dir()
    ]
    made = [
        Change(folder, None, entry)
        for folder in _folders_above(rest)
        if folder not in spared and old.kind(folder) != "folder"
        if (entry := workspace.entry(folder))
    ]
    return [*gone, *removed, *made, *rest]


def _folders_above(changes: Iterable[Change]) -> list[str]:
    folders = set()
    for change in changes:
        path = change.path
        while path := posixpath.dirname(path):
            folders.add(path)
    return sorted(folders)
