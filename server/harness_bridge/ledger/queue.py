"""Open approvals and questions. Through these rows a second process answers for a running one."""

import json
import time
from dataclasses import asdict

from pydantic import TypeAdapter

from harness_bridge.approvals.requests import Answer, Request
from harness_bridge.ledger.blobs import Blobs
from harness_bridge.ledger.database import Database

LIFETIME_S = 600
"""How long a request outlives the call that made it, and how long an answer waits to be used."""


class Queue:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    def file(self, request: Request, binding: str, waiting_s: float) -> str:
        """Add `request`, or take up an open one for the same change. Returns the id in force."""
        now = time.time()
        expires = now + waiting_s + LIFETIME_S
        with self._database.transaction():
            rows = self._database.execute(
                "UPDATE requests SET expires = CASE WHEN answer IS NULL THEN ? ELSE expires END"
                " WHERE run = ? AND binding = ? AND expires > ? RETURNING id",
                (expires, request.run, binding, now),
            )
            if rows:
                return str(rows[0]["id"])
            # A preview holds file content, which belongs in the byte store.
            stored = self._blobs.put(json.dumps(asdict(request)).encode())
            self._database.execute(
                "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, NULL)",
                (request.id, request.run, binding, stored, now, expires),
            )
        return request.id

    def unanswered(self) -> list[Request]:
        rows = self._database.execute(
            "SELECT request FROM requests WHERE answer IS NULL AND expires > ? ORDER BY created",
            (time.time(),),
        )
        return [TypeAdapter(Request).validate_json(self._blobs.get(row[0])) for row in rows]

    def answer(self, request: str, answer: Answer) -> bool:
        """The first answer counts. Returns whether this was it."""
        now = time.time()
        return bool(
            self._database.execute(
                "UPDATE requests SET answer = ?, expires = ?"
                " WHERE id = ? AND answer IS NULL AND expires > ? RETURNING id",
                (json.dumps(asdict(answer)), now + LIFETIME_S, request, now),
            )
        )

    def take_answer(self, request: str) -> Answer | None:
        """Use up the answer, if there is one. Only one caller ever gets it."""
        condition = "FROM requests WHERE id = ? AND answer IS NOT NULL AND expires > ?"
        values = (request, time.time())
        # Look first: a reader never makes another process wait.
        if not self._database.execute(f"SELECT 1 {condition}", values):
            return None
        rows = self._database.execute(f"DELETE {condition} RETURNING answer", values)
        return Answer(**json.loads(rows[0]["answer"])) if rows else None
