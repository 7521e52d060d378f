"""Runs: one `serve` process or one conversation each."""

import fcntl
import json
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness_bridge.base.locks import LockedError, locked
from harness_bridge.errors import BridgeError
from harness_bridge.ledger.database import Database, LedgerError

_TURN_LOCK = "turn.lock"
_STARTING_S = 60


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
    """`running`, `finished`, `failed` or `cancelled`; or `died`, if its process did."""
    turn: int
    """The latest turn. 0 before the first."""
    memory: dict[str, Any]
    """What the next turn starts from. A turn changes it in place; its end stores it."""

    @property
    def checkout(self) -> Path:
        """The root from which it was started. That differs from its own for a worktree."""
        return Path(self.memory.get("checkout", self.root))


class _BusyError(BridgeError):
    """Another turn holds the run."""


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
            raise _unknown(run)
        return self._checked(_record(rows[0]))

    def of_root(self, root: Path | None) -> list[RunRecord]:
        """The runs that work in `root` or in a worktree made from it, or all. The latest first."""
        rows = self._database.execute(
            "SELECT * FROM runs WHERE root = coalesce(?, root) OR instr(memory, '\"checkout\"')"
            " ORDER BY started DESC",
            (root and os.fsencode(root),),
        )
        return [
            self._checked(record)
            for record in map(_record, rows)
            if root in (None, record.root, record.checkout)
        ]

    def is_live(self, run: str) -> bool:
        """Whether a process holds the lock of a turn. The kernel frees it when that one dies."""
        try:
            with open(self._folder / run / _TURN_LOCK, "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def _checked(self, record: RunRecord) -> RunRecord:
        starting = record.turn == 0 and time.time() - record.started < _STARTING_S
        if record.status != "running" or starting or self.is_live(record.id):
            return record
        # It may have ended in good order since its row was read.
        rows = self._database.execute("SELECT * FROM runs WHERE id = ?", (record.id,))
        record = _record(rows[0]) if rows else record
        return replace(record, status="died") if record.status == "running" else record

    def private_folder(self, run: str) -> Path:
        """Holds what a run keeps between turns, such as the harness's home."""
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            (self._folder / run).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise LedgerError(
                f"{self._folder} cannot be written: {error.strerror}. "
                "Free some disk space, or set HARNESS_BRIDGE_STATE_DIR."
            ) from error
        return self._folder / run

    @contextmanager
    def next_turn(self, run: str) -> Iterator[RunRecord]:
        """Begin a turn. Its lock is held until the block ends or the process dies."""
        with self._claim(run):
            with self._database.transaction():
                rows = self._database.execute(
                    "UPDATE runs SET turn = turn + 1, status = 'running', finished = NULL"
                    " WHERE id = ? RETURNING *",
                    (run,),
                )
                # A turn that died leaves its requests, which must not speak for this one.
                self._database.execute("DELETE FROM requests WHERE run = ?", (run,))
            if not rows:
                raise _unknown(run)
            yield _record(rows[0])

    def forget(self, record: RunRecord) -> None:
        """Delete a run's rows, unless it is live or has had another turn since `record`."""
        with suppress(_BusyError), self._claim(record.id):
            self._database.execute(
                "DELETE FROM runs WHERE id = ? AND turn = ?", (record.id, record.turn)
            )

    @contextmanager
    def _claim(self, run: str) -> Iterator[None]:
        with ExitStack() as held:
            try:
                held.enter_context(locked(self.private_folder(run) / _TURN_LOCK, wait_s=0.2))
            except LockedError:
                raise _BusyError(
                    f"Run {run} is still working. Wait for it, or cancel it."
                ) from None
            yield

    def remember(self, record: RunRecord) -> None:
        """Store the memory now, for the case that the turn never reaches its end."""
        update = "UPDATE runs SET memory = ? WHERE id = ?"
        self._database.execute(update, (json.dumps(record.memory), record.id))

    def finish_turn(self, record: RunRecord, status: str) -> None:
        with self._database.transaction():
            self._database.execute(
                "UPDATE runs SET status = ?, finished = ?, memory = ? WHERE id = ?",
                (status, time.time(), json.dumps(record.memory), record.id),
            )
            self._database.execute("DELETE FROM requests WHERE run = ?", (record.id,))


def _unknown(run: str) -> BridgeError:
    return BridgeError(f"There is no run {run!r}. `harness runs` lists them.")


def _record(row: sqlite3.Row) -> RunRecord:
    decoded = {"root": Path(os.fsdecode(row["root"])), "memory": json.loads(row["memory"])}
    return RunRecord(**(dict(row) | decoded))
