"""Every change to a workspace. The same rows are the crash journal and the undo history."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from harness_bridge.base.locks import LockedError, locked
from harness_bridge.ledger.blobs import Blobs
from harness_bridge.ledger.database import Database, LedgerError
from harness_bridge.ledger.runs import RunRecord
from harness_tools.text.changes import Change, Entry, Kind
from harness_tools.workspace.journal import Observation

_LOCK_TIMEOUT_S = 30

Origin = Literal["tool", "undo", "redo"] | Observation


class StoredEntry(NamedTuple):
    """An entry whose bytes are in the byte store."""

    kind: Kind
    digest: str
    mode: int


@dataclass(frozen=True, slots=True)
class ChangeRecord:
    """One recorded change to one path."""

    batch: int
    position: int
    turn: int
    origin: Origin
    path: str
    before: StoredEntry | None
    after: StoredEntry | None
    undone: bool


def lasting(steps: Iterable[ChangeRecord]) -> list[ChangeRecord]:
    """The steps that made a difference, so not the quarantine of a file that no step made."""
    kept: list[ChangeRecord] = []
    latest: dict[str, StoredEntry | None] = {}
    for step in steps:
        if step.origin != "quarantine" or latest.get(step.path) == step.before:
            kept.append(step)
            latest[step.path] = step.after
    return kept


class Changes:
    """The tables of changes. A batch is what one call or one undo changed together."""

    def __init__(self, database: Database, blobs: Blobs, locks: Path) -> None:
        self._database, self._blobs, self._locks = database, blobs, locks

    @contextmanager
    def lock(self, root: Path) -> Iterator[None]:
        """Keep every other writer of `root` out, in this process and in others."""
        path = self._locks / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
        with ExitStack() as held:
            try:
                if not path.exists():
                    self._locks.mkdir(mode=0o700, exist_ok=True)
                held.enter_context(locked(path, wait_s=_LOCK_TIMEOUT_S))
            except LockedError:
                raise LedgerError(f"Another process is still writing {root}. Try again.") from None
            except OSError as error:
                raise LedgerError(
                    f"{path} cannot be locked: {error.strerror}. Check the disk."
                ) from None
            yield

    def add(
        self, run: RunRecord, call: int, origin: Origin, changes: Sequence[Change], *, applied: bool
    ) -> int:
        """Durably store a batch with its bytes. Returns its number."""
        execute = self._database.execute
        contents = {e.digest: e.data for c in changes for e in (c.before, c.after) if e}
        with self._blobs.storing(contents), self._database.transaction(durable=True):
            ((batch,),) = execute(
                "INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?, NULL) RETURNING id",
                (run.id, run.turn, call, origin, applied),
            )
            for position, change in enumerate(changes):
                sides = (*_columns(change.before), *_columns(change.after))
                execute(
                    "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
                    (batch, position, os.fsencode(change.path), *sides),
                )
        return int(batch)

    def mark_reversal(self, batch: int, steps: Sequence[ChangeRecord]) -> None:
        """Note that an unsettled batch takes `steps` back.

        If it is never applied, the note goes with it. Taking back an undo is a redo: once it is
        applied, the two cancel out.
        """
        execute = self._database.execute
        with self._database.transaction():
            if steps[0].origin == "undo":
                redo = "UPDATE batches SET origin = 'redo', redoes = ? WHERE id = ?"
                execute(redo, (steps[0].batch, batch))
                return
            execute("UPDATE batches SET origin = 'undo' WHERE id = ?", (batch,))
            for step in steps:
                execute(
                    "UPDATE changes SET undone_by = ?"
                    " WHERE batch = ? AND position = ? AND undone_by IS NULL",
                    (batch, step.batch, step.position),
                )

    def settle(self, batch: int, *, applied: bool) -> None:
        execute = self._database.execute
        with self._database.transaction():
            if not applied:
                execute("DELETE FROM batches WHERE id = ?", (batch,))
                return
            rows = execute("UPDATE batches SET applied = 1 WHERE id = ? RETURNING redoes", (batch,))
            if rows and (undo := rows[0]["redoes"]):
                execute("DELETE FROM batches WHERE id IN (?, ?)", (batch, undo))

    def unsettled(self, root: Path) -> dict[int, list[Change]]:
        rows = self._database.query(
            "SELECT batches.id FROM batches CROSS JOIN runs ON runs.id = run"
            " WHERE NOT applied AND root = ? ORDER BY batches.id DESC",
            (os.fsencode(root),),
        )
        return {
            batch: [
                Change(step.path, self.load(step.before), self.load(step.after))
                for step in self._steps("id = ?", batch)
            ]
            for (batch,) in rows
        }

    def steps(self, run: str) -> list[ChangeRecord]:
        """All that a run has changed, oldest first."""
        return self._steps("run = ? AND applied", run)

    def exist_for(self, run: str) -> bool:
        query = "SELECT 1 FROM batches WHERE run = ? AND applied LIMIT 1"
        return bool(self._database.query(query, (run,)))

    def has_undo(self, run: str) -> bool:
        query = "SELECT 1 FROM batches WHERE run = ? AND applied AND origin = 'undo' LIMIT 1"
        return bool(self._database.query(query, (run,)))

    def changed_files(self, run: str, turn: int | None = None) -> list[str]:
        """The files and links that differ between the start of a run or a turn, and its end."""
        steps = lasting(self._steps("run = ? AND turn = coalesce(?, turn) AND applied", run, turn))
        first = {step.path: step.before for step in reversed(steps)}
        last = {step.path: step.after for step in steps}
        return sorted(
            path
            for path in first
            if first[path] != last[path]
            and any(side and side.kind != "folder" for side in (first[path], last[path]))
        )

    def load(self, stored: StoredEntry | None) -> Entry | None:
        return Entry(stored.kind, self._blobs.get(stored.digest), stored.mode) if stored else None

    def _steps(self, condition: str, *values: object) -> list[ChangeRecord]:
        rows = self._database.query(
            "SELECT turn, origin, changes.* FROM batches JOIN changes ON batch = id"
            f" WHERE {condition} ORDER BY batch, position",
            values,
        )
        return [
            ChangeRecord(
                row["batch"],
                row["position"],
                row["turn"],
                row["origin"],
                os.fsdecode(row["path"]),
                _stored(row, "before"),
                _stored(row, "after"),
                undone=row["undone_by"] is not None,
            )
            for row in rows
        ]


def _columns(entry: Entry | None) -> tuple[str | None, str | None, int | None]:
    return (entry.kind, entry.digest, entry.mode) if entry else (None, None, None)


def _stored(row: sqlite3.Row, side: str) -> StoredEntry | None:
    kind = row[f"{side}_kind"]
    return StoredEntry(kind, row[f"{side}_digest"], row[f"{side}_mode"]) if kind else None


@dataclass
class CallJournal:
    """The journal as one call sees it."""

    store: Changes
    run: RunRecord
    call: int = 0
    """0 for what no call does, such as `harness undo`."""
    announce: Callable[[int, Sequence[Change]], None] = lambda call, changes: None
    """Called with each batch once it is on disk, in the writer's thread."""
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
