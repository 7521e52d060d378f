"""Remembered approvals, each for one root and one scope."""

import os
import time

from harness_bridge.ledger.database import Database
from harness_bridge.ledger.runs import RunRecord
from harness_policy import Category, Grant


class Grants:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: RunRecord, grant: Grant, *, always: bool) -> None:
        holder = (os.fsencode(run.root), run.scope, None if always else run.id)
        self._database.execute(
            "INSERT INTO grants VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (*holder, grant.category, os.fsencode(grant.subject), grant.revision, time.time()),
        )

    def in_force(self, run: RunRecord) -> list[Grant]:
        rows = self._database.execute(
            "SELECT category, subject, revision FROM grants"
            " WHERE root = ? AND scope = ? AND (run IS NULL OR run = ?)",
            (os.fsencode(run.root), run.scope, run.id),
        )
        return [
            Grant(Category(category), os.fsdecode(s), revision) for category, s, revision in rows
        ]
