"""The call log. It holds no file bodies and no credentials."""

import json
from dataclasses import dataclass
from typing import Any

from harness_bridge.ledger.database import Database


@dataclass
class CallRecord:
    run: str
    turn: int
    number: int
    started: float
    tool: str
    arguments: dict[str, Any]
    decision: str | None = None
    rule: str | None = None
    approver: str | None = None
    duration_ms: float | None = None
    outcome: str | None = None
    """`ok`, `cancelled` or an error code. None while it is applied, or if the server died then."""


_COLUMNS = ", ".join(CallRecord.__annotations__)
_SAVE = (
    f"INSERT OR REPLACE INTO calls ({_COLUMNS})"
    f" VALUES ({', '.join(f':{name}' for name in CallRecord.__annotations__)})"
)


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, call: CallRecord) -> None:
        self._database.execute(_SAVE, vars(call) | {"arguments": json.dumps(call.arguments)})

    def last_number(self, run: str) -> int:
        (row,) = self._database.execute("SELECT max(number) FROM calls WHERE run = ?", (run,))
        return row[0] or 0

    def of_run(self, run: str) -> list[CallRecord]:
        rows = self._database.execute(
            f"SELECT {_COLUMNS} FROM calls WHERE run = ? ORDER BY number", (run,)
        )
        return [
            CallRecord(**(dict(row) | {"arguments": json.loads(row["arguments"])})) for row in rows
        ]
