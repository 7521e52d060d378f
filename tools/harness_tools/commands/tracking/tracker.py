"""Keeps one baseline for all the commands of a run, so that no change is recorded twice."""

import logging
import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import anyio

from harness_policy import Category
from harness_tools.commands.tracking import difference
from harness_tools.commands.tracking.copies import FileCopies, FileCopy
from harness_tools.commands.tracking.difference import Snapshot
from harness_tools.commands.tracking.notifying import NotifyingJournal
from harness_tools.commands.tracking.quarantine import quarantine
from harness_tools.commands.tracking.repository import RepositoryStatus
from harness_tools.commands.tracking.scan import Scan, Scanner
from harness_tools.commands.tracking.watch import ChangeNote, Watch, inode
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.inventory import Tree
from harness_tools.text.changes import Change, Entry
from harness_tools.tool import Context, Tool, ToolCall
from harness_tools.workspace.paths import Workspace

logger = logging.getLogger(__name__)


class Tracker:
    """Records in the journal what commands change, and quarantines new self-running files."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox, scratch: Path) -> None:
        self._workspace, self._sandbox = workspace, sandbox
        self._scanner = Scanner(workspace.root, sandbox)
        self._copies = FileCopies(workspace, scratch)
        self._baseline = Snapshot(Scan(Tree({}), {}, ()), {})
        self._watches: list[Watch] = []
        self._written: dict[str, Entry | None] = {}
        """What the file tools have written since the baseline."""
        self._first_tree = self._baseline.scan.tree
        """The tree before the running commands started. Guarded paths that it lacks are new."""
        self._first_guarded: set[tuple[str, int | None]] = set()
        """The name and inode of each of its guarded paths, by which a moved one is known."""
        self._spared: set[str] = set()
        """New paths that are known not to be a command's."""
        self._lock = anyio.Lock(fast_acquire=True)
        self._is_secret = cache(lambda path: sandbox.marker.is_secret(path))

    def close(self) -> None:
        self._copies.close()

    def notifying(self, tool: Tool[Any]) -> Tool[Any]:
        """The same tool, whose writes are not taken for a command's."""

        def begin(arguments: Any, context: Context) -> ToolCall:
            context.journal = NotifyingJournal(context.journal, self._note_written)
            return tool.begin(arguments, context)

        return tool if tool.read_only else replace(tool, begin=begin)

    def _note_written(self, changes: Sequence[Change]) -> None:
        if self._watches:
            self._written |= {change.path: change.after for change in changes}
            self._spared.update(change.path for change in changes)

    @asynccontextmanager
    async def watching(self, context: Context, report: list[str]) -> AsyncIterator[None]:
        """Track a program that some other tool runs, and add what it changed to `report`."""
        watch = Watch(context.journal)
        await self.begin(watch)
        try:
            yield
        finally:
            await self.end(watch)
            with anyio.CancelScope(shield=True):
                report += await watch.take_report(context.may_read)

    async def begin(self, watch: Watch) -> Tree:
        """Take the baseline. If that fails, the command must not start."""
        async with self._lock:
            running = self._watches[-1] if self._watches else None
            self._watches.append(watch)
            try:
                if running:
                    with anyio.CancelScope(shield=True):
                        await self._advance(running)
                else:
                    scan = await self._scanner.scan(idle=True)
                    await anyio.to_thread.run_sync(self._restart, watch, scan)
            except BaseException:
                self._watches.remove(watch)
                raise
            return self._baseline.scan.tree

    async def catch_up(self, watch: Watch) -> None:
        """Record what has changed since the baseline as seen by `watch`."""
        with anyio.CancelScope(shield=True):
            async with self._lock:
                try:
                    if watch in self._watches:
                        await self._advance(watch)
                except Exception:  # the command has run, so its result must still be returned
                    logger.exception("A command's changes could not be recorded")
                    watch.failed = True

    async def end(self, watch: Watch) -> None:
        await self.catch_up(watch)
        if watch in self._watches:
            self._watches.remove(watch)

    def _restart(self, watch: Watch, scan: Scan) -> None:
        with watch.journal.lock():
            self._baseline = Snapshot(scan, self._copy({*scan.loose, *self._written}))
            self._first_tree, self._spared, self._written = scan.tree, set(self._written), {}
            self._first_guarded = {
                self._identity(path) for path, link in scan.tree.guarded.items() if link is None
            }

    async def _advance(self, watch: Watch) -> None:
        old, new = self._baseline, await self._scanner.scan(idle=False)
        moved: set[str] = set()
        for folder, status in new.statuses.items():
            if (earlier := old.scan.statuses.get(folder)) and earlier.head != status.head:
                moved.update(await status.repository.changed_between(earlier.head, status.head))
        paths = {*new.loose, *moved}
        committed = await self._committed(old.scan, paths - old.copies.keys())
        if self._sandbox.active and new.tree is not self._first_tree:
            # A confined command cannot move HEAD, so what came with a commit is the user's.
            self._spared |= moved.difference(new.loose)
            await anyio.to_thread.run_sync(self._quarantine, watch, new.tree)
        await anyio.to_thread.run_sync(self._record, watch, new, paths, committed)

    async def _committed(self, old: Scan, paths: Collection[str]) -> dict[str, Entry]:
        """What the paths held that were as git had them."""
        wanted = await offload(self._by_repository, old, paths, unless=len(paths) <= FEW_ITEMS)
        found: dict[str, Entry] = {}
        for status, its in wanted:
            if status.head:
                room = difference.MAX_BYTES - sum(len(entry.data) for entry in found.values())
                found |= await status.repository.committed(status.head, its, room)
        return found

    def _by_repository(
        self, old: Scan, paths: Collection[str]
    ) -> list[tuple[RepositoryStatus, list[str]]]:
        files = [p for p in sorted(paths) if old.tree.kind(p) == "file" and not self._is_secret(p)]
        owners = {path: old.status_of(path) for path in files[: difference.MAX_FILES]}
        return [
            (status, [path for path, owner in owners.items() if owner is status])
            for status in old.statuses.values()
        ]

    def _quarantine(self, watch: Watch, tree: Tree) -> None:
        for path, _ in tree.guarded.items() - self._first_tree.guarded.items():
            # Only somebody outside the sandbox can move a folder that holds a guarded path.
            if self._is_in_reach(path) and self._identity(path) not in self._first_guarded:
                quarantine(self._workspace, watch, path, list(self._spared))
        locked = tree.unreadable - self._first_tree.unreadable
        root = self._workspace.root
        watch.note(ChangeNote.LOCKED, (f or "." for f in locked if os.path.exists(root / f)))

    def _identity(self, path: str) -> tuple[str, int | None]:
        return os.path.basename(path), inode(self._workspace.root / path)

    def _is_in_reach(self, path: str) -> bool:
        """Whether a running command could have changed the path. If not, somebody else did."""
        return any(watch.could_change(self._workspace.root / path) for watch in self._watches)

    def _record(
        self, watch: Watch, new: Scan, paths: Collection[str], committed: Mapping[str, Entry]
    ) -> None:
        old, marker = self._baseline, self._sandbox.marker
        with watch.journal.lock():
            written, self._written = self._written, {}
            now = self._copy({*paths, *old.copies, *written})
            known = {p: difference.with_modes_of(e, now[p]) for p, e in committed.items()}
            files = {p: e for p, e in written.items() if not e or e.kind != "folder"}
            found = difference.compare(old, now, known | files, self._copies)
            found.changes = [change for change in found.changes if self._is_in_reach(change.path)]
            found.unrecorded = list(filter(self._is_in_reach, found.unrecorded))
            self._baseline = Snapshot(new, {path: now[path] for path in (*new.loose, *written)})
            if found.changes:
                batch = difference.with_folders(
                    found.changes, old.scan.tree, self._workspace, written
                )
                watch.journal.observe(batch, "background" if watch.in_background else "command")
        watch.note(
            ChangeNote.CHANGED, [*(change.path for change in found.changes), *found.unrecorded]
        )
        watch.note(ChangeNote.UNRECORDED, found.unrecorded)
        for change in found.changes:
            category = Category.WRITE if change.after else Category.DELETE
            if marker.denies(category, change.path):
                watch.note(ChangeNote.FORBIDDEN, [change.path])

    def _copy(self, paths: Collection[str]) -> dict[str, FileCopy | None]:
        earlier = self._baseline.copies
        return {
            path: self._copies.take(path, earlier.get(path), secret=self._is_secret(path))
            for path in paths
        }
