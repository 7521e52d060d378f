"""The project policy that the user has trusted for each root, by the digest of its content."""

import os
from pathlib import Path

from harness_bridge.ledger.database import Database


class Trust:
    """The table of trusted policies."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def pin(self, root: Path, digest: str) -> None:
        self._database.execute("REPLACE INTO trust VALUES (?, ?)", (os.fsencode(root), digest))

    def holds(self, root: Path, digest: str) -> bool:
        query = "SELECT 1 FROM trust WHERE root = ? AND digest = ?"
        return bool(self._database.query(query, (os.fsencode(root), digest)))
