"""Moves a checkpoint on to the present, and records in the journal what changed on the way."""

import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import anyio

from harness_tools.commands.tracking import limits
from harness_tools.commands.tracking.arrivals import existed_before
from harness_tools.commands.tracking.checkpoint import Checkpoint, RunningCommand, SavedState
from harness_tools.commands.tracking.contents import Contents
from harness_tools.commands.tracking.copies import copy_loose_files
from harness_tools.commands.tracking.difference import (
    Difference,
    Found,
    SnapshotComparison,
    folders_above,
    in_batches,
)
from harness_tools.commands.tracking.repository import TrackedRepository
from harness_tools.commands.tracking.scan import Scan, Scanner
from harness_tools.commands.tracking.snapshot import (
    UNREADABLE,
    Copy,
    Role,
    Snapshot,
    Stamp,
    changed_ns,
    enclosing,
    identity,
    is_folder,
    size_of,
    stamp_of,
)
from harness_tools.errors import ToolError
from harness_tools.sandbox import Sandbox
from harness_tools.text.changes import FileEntry
from harness_tools.workspace.journal import Journal, Observation, Written
from harness_tools.workspace.paths import Workspace

Blame = Literal["command", "unsure", "nobody"]
"""Whose a change is: the command's, perhaps the user's, or certainly not the run's."""


@dataclass
class Look:
    """A scan, and what git can add to it."""

    scan: Scan
    changed: set[str] = field(default_factory=set)
    checked_out: set[str] = field(default_factory=set)
    """What git itself wrote meanwhile, as by a pull."""
    merged: set[str] = field(default_factory=set)
    """Those of them that are not committed yet, as after a conflict."""
    committed: dict[str, tuple[int, Copy]] = field(default_factory=dict)
    """The mode and a copy of what changed files held, where git had that."""


class Observer:
    """Keeps one checkpoint. Its caller lets only one of these steps run at a time."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox, checkpoint: Checkpoint) -> None:
        self._workspace, self._checkpoint = workspace, checkpoint
        self._scanner = Scanner(workspace.root, sandbox)
        self._scanner.repositories = {
            folder: TrackedRepository(workspace.root, folder, location)
            for folder, location in checkpoint.saved.repositories.items()
        }
        self._marker = sandbox.marker
        self._moved_secrets: set[str] = set()
        self._made_ignored: dict[str, Stamp] = {}
        """The ignored files that commands made, each as they left it."""
        self._chains: dict[str, str] = {}
        """The digest that each ignored file was last recorded with."""

    @property
    def _last(self) -> Snapshot:
        return self._checkpoint.saved.snapshot

    def _is_secret(self, path: str) -> bool:
        return path in self._moved_secrets or self._marker.is_secret(path)

    async def start(self, journal: Journal, position: int, command: RunningCommand) -> Scan:
        """Put on disk all that is needed to undo a command. What changed before is nobody's."""
        scan = await self._scanner.scan(self._last, idle=True)

        def save() -> None:
            with journal.lock():
                written, end = journal.written_since(position)
                self._save(
                    self._snapshot(scan, {step.change.path for step in written}, end), command
                )

        await anyio.to_thread.run_sync(save)
        return scan

    async def look(self) -> Look:
        """Find the paths that changed since the checkpoint, and get their old content from git."""
        last = self._last
        look = Look(await self._scanner.scan(last, idle=False))
        if look.scan.loose is None:
            return look
        look.changed = await anyio.to_thread.run_sync(_changed_paths, last, look.scan)
        wanted = await anyio.to_thread.run_sync(self._by_repository, look.changed)
        for folder, head in last.heads.items():
            repository, now = self._scanner.repositories[folder], look.scan.heads.get(folder, head)
            assert repository is not None
            # Where git fails, the old content is unknown, and is reported so.
            with suppress(ToolError, OSError):
                if now != head:
                    look.checked_out |= await repository.checked_out_between(head, now)
                if head:
                    look.merged.update(await repository.merged_since(last.taken_ns))
                    look.checked_out |= look.merged
                    paths = [path for path in wanted[folder] if path not in look.checked_out]
                    await self._fetch(look, repository, head, paths)
        look.checked_out |= folders_above(look.checked_out)
        return look

    def record(
        self,
        look: Look,
        journal: Journal,
        blame: Callable[[str], Blame],
        running: RunningCommand | None,
    ) -> Difference:
        """Record what changed, and make the present the checkpoint. It waits for the disk."""
        last = self._last
        with journal.lock():
            steps, position = journal.written_since(last.position)
            written: defaultdict[str, list[Written]] = defaultdict(list)
            for step in steps:
                written[step.change.path].append(step)
            blames = {path: self._blame(path, look, blame) for path in look.changed}
            self._note_moved_secrets(look)
            paths = [path for path in blames if blames[path] != "nobody"]
            # Looked at again under the lock, so that no tool's write is taken for a command's.
            new = self._snapshot(look.scan, {*paths, *written}, position)
            contents = Contents(
                self._workspace, self._checkpoint, new, look.committed, self._is_secret
            )
            role_of = self._scanner.role_by_rules
            comparison = SnapshotComparison(last, new, contents, role_of, self._chains)
            own = {
                path for path in paths if self._is_own_ignored(path, new) and path not in written
            }
            difference = comparison.compare([p for p in paths if p not in own], dict(written))
            difference.gaps = {p: gap for p, gap in difference.gaps.items() if blame(p) != "nobody"}
            # Changed again after git wrote it, so what it held in between is not known.
            for path in look.checked_out.intersection(look.changed, look.scan.loose or ()):
                if blames[path] == "nobody" != blame(path) and path not in look.merged:
                    difference.gaps[path] = "unread"
            self._note_arrivals(difference, new, own)
            self._note_made_ignored(paths, own, new, difference)
            self._write(difference, journal, blames)
            self._save(new, running)
        return difference

    def _note_moved_secrets(self, look: Look) -> None:
        """A secret stays one under another name, so that its content is never stored."""
        old, new = self._last.stamps, look.scan.stamps
        secrets = {identity(old[p]) for p in look.changed if p in old and self._is_secret(p)}
        moved = (p for p in look.changed if p in new and identity(new[p]) in secrets)
        self._moved_secrets.update(path for path in moved if not is_folder(new[path]))

    def _is_own_ignored(self, path: str, new: Snapshot) -> bool:
        """Whether commands made an ignored file, such as a log, and nobody else has touched it."""
        stamp = self._made_ignored.get(path)
        is_still_ignored = path not in new.stamps or new.role(path) is Role.IGNORED
        return stamp is not None and stamp == self._last.stamps.get(path) and is_still_ignored

    def _note_made_ignored(
        self, paths: Collection[str], own: Collection[str], new: Snapshot, difference: Difference
    ) -> None:
        recorded = {item.change.path for item in difference.found}
        for path in paths:
            is_made = path in own or not (path in self._last.stamps or path in recorded)
            if is_made and new.role(path) is Role.IGNORED:
                self._made_ignored[path] = new.stamps[path]
            else:
                self._made_ignored.pop(path, None)

    def _by_repository(self, changed: Collection[str]) -> Mapping[str, list[str]]:
        last, wanted = self._last, defaultdict(list)
        paths = [p for p in sorted(changed) if last.is_committed(p) and not self._is_secret(p)]
        for path in paths[: limits.MAX_FETCHED_FILES]:
            wanted[enclosing(path, last.heads) or ""].append(path)
        return wanted

    async def _fetch(
        self, look: Look, repository: TrackedRepository, head: str, paths: list[str]
    ) -> None:
        def keep(blobs: Mapping[str, tuple[int, bytes]]) -> None:
            for path, (git_mode, content) in blobs.items():
                stamp = self._last.stamps[path]
                # Git may store other bytes than were on disk. The size tells whether it does.
                forms = (content, content.replace(b"\n", b"\r\n"))
                data = next((form for form in forms if len(form) == size_of(stamp)), None)
                if data is not None and stat.S_IFMT(git_mode) == stat.S_IFMT(stamp[0]):
                    look.committed[path] = stamp[0], self._checkpoint.keep(data)

        room = limits.MAX_FETCHED_BYTES - sum(copy.size for _, copy in look.committed.values())
        async for blobs in repository.committed(head, paths, room):
            await anyio.to_thread.run_sync(keep, blobs)

    def _blame(self, path: str, look: Look, blame: Callable[[str], Blame]) -> Blame:
        found = blame(path)
        if found == "nobody" or path not in look.checked_out:
            return found
        # A pull is never the run's. But work that was not committed may have gone with it.
        return "unsure" if path in self._last.loose else "nobody"

    def _snapshot(self, scan: Scan, doubtful: Collection[str], position: int) -> Snapshot:
        """The scan with its copies. The `doubtful` paths are looked at again, and all copied."""
        last = self._last
        if scan.loose is None and not doubtful:
            return replace(last, position=position, taken_ns=scan.taken_ns)
        stamps = dict(scan.stamps)
        known = {path: file.role for path, file in last.loose.items()}
        roles = dict(known if scan.loose is None else scan.loose)
        for path in doubtful:
            if path not in stamps and enclosing(path, scan.unwatched) is not None:
                continue
            with suppress(ToolError):
                stamp = stamp_of(self._workspace.status(path))
                is_new = stamps.pop(path, None) is None
                role = roles.pop(path, None)
                if stamp and f"{path}/" not in scan.unwatched:
                    stamps[path] = stamp
                    if not is_folder(stamp):
                        by_rules = self._scanner.role_by_rules(path) if is_new else Role.SOURCE
                        roles[path] = role or by_rules
        loose = copy_loose_files(self._workspace, self._checkpoint, stamps, roles, self._is_secret)
        return Snapshot(stamps, loose, scan.unwatched, scan.heads, position, scan.taken_ns)

    def _note_arrivals(self, difference: Difference, new: Snapshot, own: Collection[str]) -> None:
        """Mark the files that came from where nothing is watched, such as `node_modules`."""
        last, changes = self._last, [item.change for item in difference.found]
        paths = [*(change.path for change in changes), *difference.gaps, *own]
        known = {last.stamps[path][1] for path in paths if path in last.stamps}
        for path in (change.path for change in changes):
            stamp = new.stamps.get(path)
            is_unknown = stamp and not is_folder(stamp) and stamp[1] not in known
            if is_unknown and existed_before(self._workspace.root / path, last.taken_ns):
                difference.gaps[path] = "arrived"

    def _write(self, difference: Difference, journal: Journal, blames: Mapping[str, Blame]) -> None:
        # Gaps go first: without them, undo could remove the only trace of what was lost.
        journal.note_gaps(difference.gaps)
        found = [self._without_repeats(item, blames[item.change.path]) for item in difference.found]
        origins: dict[Blame, tuple[Observation, Observation]] = {
            "command": ("command", "ignored"),
            "unsure": ("background", "ignored-background"),
        }
        for whose, by_ignored in origins.items():
            theirs = [item for item in found if blames[item.change.path] == whose]
            for (is_ignored, precedes), changes in in_batches(theirs).items():
                journal.observe(changes, by_ignored[is_ignored], precedes=precedes)

    def _without_repeats(self, item: Found, blame: Blame) -> Found:
        """A database that every command changes is stored once a turn: undo needs no more."""
        change = item.change
        if not item.is_ignored:
            return item
        before, earlier = change.before, self._chains.pop(change.path, None)
        if change.after and blame == "command":
            self._chains[change.path] = change.after.digest
            if isinstance(before, FileEntry) and before.digest == earlier:
                return replace(item, change=replace(change, before=before.without_content()))
        return item

    def _save(self, snapshot: Snapshot, running: RunningCommand | None) -> None:
        repositories = {f: r.location for f, r in self._scanner.repositories.items() if r}
        self._checkpoint.save(SavedState(snapshot, repositories, running))


def _changed_paths(last: Snapshot, scan: Scan) -> set[str]:
    """The paths whose stamps differ, but not those that merely came into view or went out of it."""
    changed = set()
    for path, _ in last.stamps.items() ^ scan.stamps.items():
        if path not in last.stamps:
            spelled = f"{path}/" if is_folder(scan.stamps[path]) else path
            folder = enclosing(spelled, last.unwatched)
            is_source = (scan.loose or {}).get(path) is Role.SOURCE
            is_fresh = is_source and changed_ns(scan.stamps[path]) >= last.taken_ns
            is_seen = folder is None or (is_fresh and last.unwatched[folder] != UNREADABLE)
        elif path not in scan.stamps:
            folder = enclosing(f"{path}/", scan.unwatched)
            was_kind = "folder" if is_folder(last.stamps[path]) else "file"
            is_locked = folder is not None and scan.unwatched[folder] == UNREADABLE
            is_seen = folder is None or not (is_locked or scan.tree.kind(path) == was_kind)
        else:
            is_seen = True
        if is_seen:
            changed.add(path)
    return changed
