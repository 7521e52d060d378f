"""Hears of prompts and native calls in OpenCode's interface, from its database."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness_manifests.launching import SERVER_NAME
from harness_manifests.manifest import manifests
from harness_manifests.reports import Prompted, Report, tool_breach

# CROSS JOIN fixes the order, so that no message of another folder is read.
_PARTS = """
    FROM session CROSS JOIN message ON message.session_id = session.id
    CROSS JOIN part ON part.message_id = message.id
    WHERE directory = :folder AND message.time_created >= :since
"""
_PROMPTS = f"""
    SELECT message.time_created, session.id, json_extract(part.data, '$.text') {_PARTS}
    AND parent_id IS NULL AND json_extract(message.data, '$.role') = 'user'
    AND json_extract(part.data, '$.type') = 'text'
    AND NOT coalesce(json_extract(part.data, '$.synthetic'), 0)
    GROUP BY message.id ORDER BY message.time_created
"""
# The person's own `!command` is stored as a call too, but in a message that no model began.
_CALLS = f"""
    SELECT DISTINCT json_extract(part.data, '$.tool') {_PARTS}
    AND json_extract(part.data, '$.state.status') = 'completed'
    AND EXISTS (
        SELECT 1 FROM part AS step
        WHERE step.message_id = message.id AND json_extract(step.data, '$.type') = 'step-start'
    )
"""


class DatabaseWatcher:
    """Reads what the conversations in one folder gain from now on. It writes nothing."""

    def __init__(self, database: Path, folder: Path) -> None:
        self._address = f"{database.absolute().as_uri()}?mode=ro"
        self._folder, self._since_ms = str(folder), int(time.time() * 1000)

    def look(self) -> Iterator[Report]:
        values = {"folder": self._folder, "since": self._since_ms}
        try:
            with closing(sqlite3.connect(self._address, uri=True)) as database:
                prompts = database.execute(_PROMPTS, values).fetchall()
                calls = database.execute(_CALLS, values).fetchall()
        except sqlite3.OperationalError:  # OpenCode has yet to make it
            return
        kept = ["invalid", *manifests()["opencode"].kept_tools("interface")]
        for (tool,) in calls:
            if not (str(tool).startswith(f"{SERVER_NAME}_") or tool in kept):
                yield tool_breach(tool)
        for created_ms, session, text in prompts:
            self._since_ms = created_ms + 1
            yield Prompted(str(text), session)
