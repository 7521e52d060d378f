"""What runs have asked to remember, each for one root, with its worktrees, and one scope."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness_bridge.ledger.database import Database
from harness_bridge.ledger.runs import RunRecord

MAX_MEMORIES = 40
# A served run gets them in the server's instructions, which Claude Code cuts at 4,096 characters.
MAX_CHARACTERS = 3_000


class MemoryRecord(NamedTuple):
    """A remembered text, and where it holds."""

    id: int
    root: Path
    scope: str
    text: str
    run: str
    created: float


class Memories:
    """The table of memories."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def texts(self, root: Path, scope: str) -> list[str]:
        """What a run in this root and scope is told, the oldest first."""
        query = "SELECT text FROM memories WHERE root = ? AND scope = ? ORDER BY id"
        return [row["text"] for row in self._database.query(query, (os.fsencode(root), scope))]

    def has_room(self, run: RunRecord, text: str) -> bool:
        return _fit([*self.texts(run.checkout, run.scope), text])

    def add(self, run: RunRecord, text: str) -> bool:
        """Keep a text, once. False if there is no room: nothing is dropped to make some."""
        with self._database.transaction(durable=True):
            if has_room := self.has_room(run, text):
                self._database.execute(
                    "INSERT OR IGNORE INTO memories VALUES (NULL, ?, ?, ?, ?, ?)",
                    (os.fsencode(run.checkout), run.scope, text, run.id, time.time()),
                )
        return has_room

    def of_root(self, root: Path | None) -> list[MemoryRecord]:
        """The memories of one root, or of all. The oldest first."""
        query = "SELECT * FROM memories WHERE root = coalesce(?, root) ORDER BY id"
        rows = self._database.query(query, (root and os.fsencode(root),))
        return [MemoryRecord(id, Path(os.fsdecode(place)), *rest) for id, place, *rest in rows]

    def forget(self, memory: int) -> None:
        with self._database.transaction(durable=True):
            self._database.execute("DELETE FROM memories WHERE id = ?", (memory,))


def _fit(texts: Sequence[str]) -> bool:
    distinct = set(texts)
    return len(distinct) <= MAX_MEMORIES and sum(map(len, distinct)) <= MAX_CHARACTERS
