"""The SQLite connection, its format version, and its failures in plain words."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness_bridge.base.locks import LockedError, locked
from harness_bridge.errors import BridgeError

FORMAT_VERSION = 1
_BUSY_TIMEOUT_S = 10

_MENDS = {
    "SQLITE_BUSY": "Another program holds its lock; close that program.",
    "SQLITE_FULL": "Free some disk space.",
    "SQLITE_CORRUPT": "Move it aside to start a new one.",
    "SQLITE_NOTADB": "Move it aside to start a new one.",
}
_GENERAL_MEND = "Check the disk and its permissions, or set HARNESS_BRIDGE_STATE_DIR."


class LedgerError(BridgeError):
    """The record cannot be kept, so nothing that needs recording may happen."""


class Database:
    """One connection, which worker threads share under a lock."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "ledger.db"
        self._lock = threading.RLock()
        with self._explaining():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Switching to WAL does not wait for a busy database, so first starts take turns.
            with locked(folder / "ledger.lock", wait_s=_BUSY_TIMEOUT_S):
                if not self.path.exists():
                    self.path.touch(mode=0o600)
                self._connection = sqlite3.connect(
                    self.path,
                    timeout=_BUSY_TIMEOUT_S,
                    isolation_level=None,
                    check_same_thread=False,
                )
                try:
                    self._set_up()
                except BaseException:
                    self._connection.close()
                    raise

    def _set_up(self) -> None:
        connection = self._connection
        connection.row_factory = sqlite3.Row
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise LedgerError(
                f"{self.path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade harness-bridge, or set HARNESS_BRIDGE_STATE_DIR."
            )
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        if version == 0:
            schema = Path(__file__).with_name("schema.sql").read_text()
            connection.executescript(
                f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    def execute(
        self, sql: str, values: Sequence[Any] | Mapping[str, Any] = ()
    ) -> list[sqlite3.Row]:
        with self._lock, self._explaining():
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Any commit survives the death of the process. A durable one survives a power cut."""
        with self._lock:
            if durable:
                self.execute("PRAGMA synchronous = FULL")
            try:
                self.execute("BEGIN IMMEDIATE")
                yield
                self.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.rollback()
                if durable:
                    self.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, LockedError) as error:
            kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            mend = _MENDS.get(kind, _GENERAL_MEND)
            raise LedgerError(f"The ledger {self.path} cannot be used: {error}. {mend}") from error
