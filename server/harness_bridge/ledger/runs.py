"""Runs: one `serve` process or one conversation each."""

import json
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness_bridge.errors import BridgeError
from harness_bridge.ledger.database import Database


@dataclass(frozen=True)
class RunRecord:
    id: str
    root: Path
    scope: str
    harness: str | None
    policy: str
    started: float
    finished: float | None
    status: str
    turn: int
    """The latest turn. 0 before the first."""
    memory: dict[str, Any]
    """What the next turn starts from. A turn changes it in place; its end stores it."""


class Runs:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def create(self, root: Path, scope: str, harness: str | None, policy: str) -> RunRecord:
        (row,) = self._database.execute(
            "INSERT INTO runs (id, root, scope, harness, policy, started, status, turn)"
            " VALUES (?, ?, ?, ?, ?, ?, 'running', 0) RETURNING *",
            (secrets.token_hex(5), os.fsencode(root), scope, harness, policy, time.time()),
        )
        return _record(row)

    def get(self, run: str) -> RunRecord:
        rows = self._database.execute("SELECT * FROM runs WHERE id = ?", (ascii(run)[1:-1],))
        if not rows:
            raise BridgeError(f"There is no run {run!r}. `harness runs` lists them.")
        return _record(rows[0])

    def of_root(self, root: Path) -> list[RunRecord]:
        """The latest first."""
        rows = self._database.execute(
            "SELECT * FROM runs WHERE root = ? ORDER BY started DESC", (os.fsencode(root),)
        )
        return [_record(row) for row in rows]

    def private_folder(self, run: str) -> Path:
        """Holds what a run keeps between turns, such as the harness's home."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        (self._folder / run).mkdir(mode=0o700, exist_ok=True)
        return self._folder / run

    @contextmanager
    def next_turn(self, run: str) -> Iterator[RunRecord]:
        """Begin a turn. Its lock is held until the block ends or the process dies."""
        lock = FileLock(self.private_folder(run) / "turn.lock", thread_local=False, mode=0o600)
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            raise BridgeError(f"Run {run} is still working. Wait for it, or cancel it.") from None
        try:
            (row,) = self._database.execute(
                "UPDATE runs SET turn = turn + 1, status = 'running', finished = NULL"
                " WHERE id = ? RETURNING *",
                (run,),
            )
            yield _record(row)
        finally:
            lock.release()

    def finish_turn(self, record: RunRecord, status: str) -> None:
        with self._database.transaction():
            self._database.execute(
                "UPDATE runs SET status = ?, finished = ?, memory = ? WHERE id = ?",
                (status, time.time(), json.dumps(record.memory), record.id),
            )
            self._database.execute("DELETE FROM requests WHERE run = ?", (record.id,))


def _record(row: sqlite3.Row) -> RunRecord:
    decoded = {"root": Path(os.fsdecode(row["root"])), "memory": json.loads(row["memory"])}
    return RunRecord(**(dict(row) | decoded))
