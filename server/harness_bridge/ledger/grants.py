"""Remembered approvals, each for one root, with its worktrees, and one scope."""

import os
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path

from harness_bridge.ledger.database import Database
from harness_bridge.ledger.runs import RunRecord
from harness_policy import Category, Grant


@dataclass(frozen=True)
class GrantRecord:
    """A grant, and for whom and how long it holds."""

    id: int
    grant: Grant
    root: Path
    scope: str
    run: str | None
    """None for always."""
    created: float


class Grants:
    """The table of grants."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: RunRecord, grant: Grant, *, always: bool) -> None:
        holder = (os.fsencode(run.checkout), run.scope, None if always else run.id)
        values = (*holder, grant.category, os.fsencode(grant.subject), grant.revision)
        with self._database.transaction():
            # With a duplicate left behind, a revocation would seem to work and change nothing.
            self._database.execute(
                "DELETE FROM grants WHERE root = ? AND scope = ? AND run IS ?"
                " AND category = ? AND subject = ? AND revision = ?",
                values,
            )
            self._database.execute(
                "INSERT INTO grants VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*values, time.time())
            )

    def in_force(self, run: RunRecord) -> list[Grant]:
        rows = self._database.query(
            "SELECT * FROM grants WHERE root = ? AND scope = ? AND (run IS NULL OR run = ?)",
            (os.fsencode(run.checkout), run.scope, run.id),
        )
        return list(map(_grant, rows))

    def of_root(self, root: Path | None) -> list[GrantRecord]:
        """The grants of one root, or of all. The oldest first."""
        query = "SELECT * FROM grants WHERE root = coalesce(?, root) ORDER BY id"
        return [
            GrantRecord(
                row["id"],
                _grant(row),
                Path(os.fsdecode(row["root"])),
                row["scope"],
                row["run"],
                row["created"],
            )
            for row in self._database.query(query, (root and os.fsencode(root),))
        ]

    def revoke(self, grant: int) -> None:
        with self._database.transaction(durable=True):
            self._database.execute("DELETE FROM grants WHERE id = ?", (grant,))


def _grant(row: sqlite3.Row) -> Grant:
    return Grant(Category(row["category"]), os.fsdecode(row["subject"]), row["revision"])
