"""Keeps one checkpoint for all the commands of a turn, so that no change is recorded twice."""

import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from harness_policy import Category
from harness_tools.commands.tracking.checkpoint import Checkpoint, RunningCommand
from harness_tools.commands.tracking.observer import Blame, Look, Observer
from harness_tools.commands.tracking.quarantine import quarantine
from harness_tools.commands.tracking.watch import ChangeNote, Watch, inode
from harness_tools.process.threads import finish_in_thread
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.inventory import Tree
from harness_tools.tool import Context
from harness_tools.workspace.paths import Workspace

logger = logging.getLogger(__name__)

BEAT_S = 0.25
"""How often a checkpoint is touched while a command runs, which dates its bridge's death."""
_MAX_WASTED_BYTES = 256 * 1024 * 1024


class Tracker:
    """Records in the journal what commands change, and quarantines new self-running files.

    `new_folder` names a folder for a checkpoint, where the next start would look for it.
    """

    def __init__(
        self,
        workspace: Workspace,
        sandbox: Sandbox,
        new_folder: Callable[[], Path],
        tasks: TaskGroup,
    ) -> None:
        self._workspace, self._sandbox = workspace, sandbox
        self._new_folder, self._tasks = new_folder, tasks
        self._checkpoint: Checkpoint | None = None
        self._watches: list[Watch] = []
        self._tree = self._first_tree = Tree({})
        """The tree before the running commands started. Guarded paths that it lacks are new."""
        self._first_guarded: set[tuple[str, int | None]] = set()
        """The name and inode of each of its guarded paths, by which a moved one is known."""
        self._first_position = 0
        self._pulled: set[str] = set()
        self._lock = anyio.Lock(fast_acquire=True)

    async def aclose(self) -> None:
        if checkpoint := self._checkpoint:
            self._checkpoint = None
            await finish_in_thread(checkpoint.close)

    @asynccontextmanager
    async def watching(self, context: Context, report: list[str]) -> AsyncIterator[None]:
        """Track a program that some other tool runs, and add what it changed to `report`."""
        watch = Watch(context.journal, context.number)
        await self.begin(watch)
        try:
            yield
        finally:
            await self.end(watch)
            with anyio.CancelScope(shield=True):
                report += await watch.take_report(context.may_read)

    async def begin(self, watch: Watch) -> Tree:
        """Put on disk what undo will need. If that fails, the command must not start."""
        async with self._lock:
            running = self._watches[-1] if self._watches else None
            self._watches.append(watch)
            try:
                with anyio.CancelScope(shield=True):
                    await (self._advance(running) if running else self._start(watch))
            except BaseException:
                self._watches.remove(watch)
                raise
            self._tasks.start_soon(self._beat, watch)
            return self._tree

    async def catch_up(self, watch: Watch, *, has_ended: bool = False) -> None:
        """Record what has changed since the checkpoint as seen by `watch`."""
        with anyio.CancelScope(shield=True):
            async with self._lock:
                if watch not in self._watches:
                    return
                try:
                    await self._advance(watch, has_ended=has_ended)
                except Exception:  # the command has run, so its result must still be returned
                    logger.exception("A command's changes could not be recorded")
                    watch.failed = True
                    with suppress(Exception):
                        await anyio.to_thread.run_sync(
                            lambda: watch.journal.note_gaps({".": "lost"})
                        )
                if has_ended:
                    self._watches.remove(watch)

    async def end(self, watch: Watch) -> None:
        await self.catch_up(watch, has_ended=True)

    async def _start(self, watch: Watch) -> None:
        await anyio.to_thread.run_sync(self._ensure_checkpoint)
        position = await anyio.to_thread.run_sync(watch.journal.position)
        self._first_position, self._pulled = position, set()
        scan = await self._observer.start(watch.journal, position, watch.command)
        self._tree = self._first_tree = scan.tree
        self._first_guarded = await anyio.to_thread.run_sync(self._guarded_identities, scan.tree)

    def _ensure_checkpoint(self) -> None:
        if self._checkpoint and self._checkpoint.wasted_bytes > _MAX_WASTED_BYTES:
            self._checkpoint.close()
            self._checkpoint = None
        if self._checkpoint is None:
            self._checkpoint = Checkpoint.create(self._new_folder())
            self._observer = Observer(self._workspace, self._sandbox, self._checkpoint)

    async def _beat(self, watch: Watch) -> None:
        while True:
            await anyio.sleep(BEAT_S)
            if watch not in self._watches or not (checkpoint := self._checkpoint):
                return
            checkpoint.beat()
            # A command that outlasts its call goes on in the background.
            if checkpoint.saved.running != self._running() and not self._lock.locked():
                async with self._lock:
                    with suppress(OSError):
                        state = replace(checkpoint.saved, running=self._running())
                        await finish_in_thread(checkpoint.save, state)

    def _running(self, ended: Watch | None = None) -> RunningCommand | None:
        others = [watch for watch in self._watches if watch is not ended]
        return others[-1].command if others else None

    async def _advance(self, watch: Watch, *, has_ended: bool = False) -> None:
        look = await self._observer.look()
        if self._sandbox.active and look.scan.tree is not self._first_tree:
            # A confined command cannot move HEAD, so what came with a commit is the user's.
            self._pulled |= look.checked_out.difference(look.scan.loose or ())
            await anyio.to_thread.run_sync(self._quarantine, watch, look.scan.tree)
        self._tree = look.scan.tree
        running = self._running(watch if has_ended else None)
        await anyio.to_thread.run_sync(self._record, watch, look, running)

    def _quarantine(self, watch: Watch, tree: Tree) -> None:
        for path, _ in tree.guarded.items() - self._first_tree.guarded.items():
            # Only somebody outside the sandbox can move a folder that holds a guarded path.
            if self._is_in_reach(path) and self._identity(path) not in self._first_guarded:
                written, _ = watch.journal.written_since(self._first_position)
                spared = self._pulled | {step.change.path for step in written if step.is_exact}
                quarantine(self._workspace, watch, path, spared)
        locked = tree.unreadable - self._first_tree.unreadable
        root = self._workspace.root
        watch.note(ChangeNote.LOCKED, (f or "." for f in locked if os.path.exists(root / f)))

    def _guarded_identities(self, tree: Tree) -> set[tuple[str, int | None]]:
        return {self._identity(path) for path, link in tree.guarded.items() if link is None}

    def _identity(self, path: str) -> tuple[str, int | None]:
        return os.path.basename(path), inode(self._workspace.root / path)

    def _is_in_reach(self, path: str) -> bool:
        """Whether a running command could have changed the path. If not, somebody else did."""
        return any(watch.could_change(self._workspace.root / path) for watch in self._watches)

    def _record(self, watch: Watch, look: Look, running: RunningCommand | None) -> None:
        marker = self._sandbox.marker

        def blame(path: str) -> Blame:
            if not self._is_in_reach(path):
                return "nobody"
            # A secret is hidden from a confined command, also while an editor replaces it.
            if self._sandbox.active and self._first_tree.kind(path) and marker.is_secret(path):
                return "nobody"
            return "unsure" if watch.in_background else "command"

        difference = self._observer.record(look, watch.journal, blame, running)
        files = [item for item in difference.found if not item.change.is_of_folder]
        changes = [item.change for item in files if not item.is_ignored]
        watch.note(ChangeNote.IGNORED, (item.change.path for item in files if item.is_ignored))
        uncovered = [path for path, gap in difference.gaps.items() if gap != "output"]
        watch.note(ChangeNote.CHANGED, [*(change.path for change in changes), *uncovered])
        watch.note(ChangeNote.UNRECORDED, uncovered)
        for change in changes:
            category = Category.WRITE if change.after else Category.DELETE
            if marker.denies(category, change.path):
                watch.note(ChangeNote.FORBIDDEN, [change.path])
