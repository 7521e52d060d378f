"""Every change to a workspace. The same rows are the crash journal and the undo history."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from harness_bridge.ledger.blobs import Blobs
from harness_bridge.ledger.database import Database, LedgerError
from harness_bridge.ledger.runs import RunRecord
from harness_tools.changes import Change, Entry, Observation

_LOCK_TIMEOUT_S = 30


class Changes:
    def __init__(self, database: Database, blobs: Blobs, locks: Path) -> None:
        self._database, self._blobs, self._locks = database, blobs, locks

    @contextmanager
    def lock(self, root: Path) -> Iterator[None]:
        path = self._locks / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
        lock = FileLock(path, mode=0o600)
        try:
            lock.acquire(timeout=_LOCK_TIMEOUT_S, poll_interval=0.002)
        except Timeout:
            raise LedgerError(f"Another process is still writing {root}. Try again.") from None
        try:
            yield
        finally:
            lock.release()

    def add(
        self, run: RunRecord, call: int, origin: str, changes: Sequence[Change], *, applied: bool
    ) -> int:
        rows = [
            (
                position,
                os.fsencode(change.path),
                *self._store(change.before),
                *self._store(change.after),
            )
            for position, change in enumerate(changes)
        ]
        with self._database.transaction(durable=True):
            ((batch,),) = self._database.execute(
                "INSERT INTO batches (run, turn, call, origin, applied)"
                " VALUES (?, ?, ?, ?, ?) RETURNING id",
                (run.id, run.turn, call, origin, applied),
            )
            for row in rows:
                self._database.execute(
                    "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (batch, *row)
                )
        return int(batch)

    def settle(self, batch: int, *, applied: bool) -> None:
        change = "UPDATE batches SET applied = 1" if applied else "DELETE FROM batches"
        self._database.execute(f"{change} WHERE id = ?", (batch,))

    def unsettled(self, root: Path) -> dict[int, list[Change]]:
        batches = self._database.execute(
            "SELECT batches.id FROM batches CROSS JOIN runs ON runs.id = run"
            " WHERE NOT applied AND root = ? ORDER BY batches.id DESC",
            (os.fsencode(root),),
        )
        return {batch: self.of_batch(batch) for (batch,) in batches}

    def of_batch(self, batch: int) -> list[Change]:
        rows = self._database.execute(
            "SELECT * FROM changes WHERE batch = ? ORDER BY position", (batch,)
        )
        return [
            Change(os.fsdecode(row["path"]), self._load(row, "before"), self._load(row, "after"))
            for row in rows
        ]

    def changed_files(self, run: str, turn: int) -> list[str]:
        """The files and links that differ between the start of a turn and its end."""
        rows = self._database.execute(
            "SELECT changes.* FROM batches JOIN changes ON batch = id"
            " WHERE run = ? AND turn = ? AND applied ORDER BY batch, position",
            (run, turn),
        )
        first = {row["path"]: row[3:6] for row in reversed(rows)}
        last = {row["path"]: row[6:9] for row in rows}
        return sorted(
            os.fsdecode(path)
            for path in first
            if first[path] != last[path] and {first[path][0], last[path][0]} & {"file", "link"}
        )

    def _store(self, entry: Entry | None) -> tuple[str | None, str | None, int | None]:
        return (entry.kind, self._blobs.put(entry.data), entry.mode) if entry else (None,) * 3

    def _load(self, row: sqlite3.Row, side: str) -> Entry | None:
        if row[f"{side}_kind"] is None:
            return None
        return Entry(
            row[f"{side}_kind"], self._blobs.get(row[f"{side}_digest"]), row[f"{side}_mode"]
        )


@dataclass
class CallJournal:
    """The journal as one call sees it."""

    store: Changes
    run: RunRecord
    call: int
    announce: Callable[[int, Sequence[Change]], None]
    """Hears of each batch that is on disk. May be called from a worker thread."""
    _own: tuple[int, Sequence[Change]] | None = None

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self.store.lock(self.run.root):
            yield

    def begin(self, changes: Sequence[Change]) -> int:
        batch = self.store.add(self.run, self.call, "tool", changes, applied=False)
        self._own = batch, changes
        return batch

    def settle(self, batch: int, *, applied: bool) -> None:
        self.store.settle(batch, applied=applied)
        if applied and self._own and self._own[0] == batch:
            self.announce(self.call, self._own[1])

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        return self.store.unsettled(self.run.root)

    def observe(self, changes: Sequence[Change], seen: Observation) -> None:
        self.store.add(self.run, self.call, seen, changes, applied=True)
        self.announce(self.call, changes)
