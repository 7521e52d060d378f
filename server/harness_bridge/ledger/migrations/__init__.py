"""The ledger's formats. The script `NNNN_name.sql` leads from format N - 1 to format N."""

import sqlite3
from pathlib import Path

_SCRIPTS = sorted(Path(__file__).parent.glob("[0-9][0-9][0-9][0-9]_*.sql"))
LATEST_FORMAT = len(_SCRIPTS)


def migrate(connection: sqlite3.Connection, present: int) -> None:
    """Bring a ledger from its `present` format to the latest. The caller keeps other starts out.

    Each script is one transaction with its format number, so a process that is killed leaves a
    whole format, from which the next start goes on.
    """
    for number, script in enumerate(_SCRIPTS[present:], present + 1):
        statements = script.read_text(encoding="utf-8")
        connection.executescript(
            f"BEGIN IMMEDIATE;\n{statements}\nPRAGMA user_version = {number};\nCOMMIT;"
        )
