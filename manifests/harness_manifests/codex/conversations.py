"""Finds Codex's log of a thread in the run's folder."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from harness_manifests.appended_lines import AppendedLines
from harness_manifests.program import Program
from harness_manifests.reports import value_at


def sessions_folder(private: Path) -> Path:
    return private / "codex-home" / "sessions"


def take_up(private: Path, session: str, program: Program) -> bool:
    """It names a thread before it stores the first message."""
    found = {path.name: path for path in sessions_folder(private).rglob("*")}
    for index in sessions_folder(private).parent.glob("state_*.sqlite"):
        _follow_move(index, found)
    logs = (path for name, path in found.items() if session in name)
    # A log in a form that we do not know is left for Codex to judge.
    return any(path.suffix != ".jsonl" or _has_prompt(path) for path in logs)


def _follow_move(index: Path, logs: dict[str, Path]) -> None:
    """Its index has each log's full path, which is wrong once the state folder has moved."""
    # If the index has another form, Codex itself says whether it can resume.
    with suppress(sqlite3.Error), closing(sqlite3.connect(index)) as connection, connection:
        for (old,) in connection.execute("SELECT rollout_path FROM threads").fetchall():
            if (new := str(logs.get(Path(old).name, old))) != old:
                update = "UPDATE threads SET rollout_path = ? WHERE rollout_path = ?"
                connection.execute(update, (new, old))


def _has_prompt(log: Path) -> bool:
    return any(
        value_at(line, "payload", "item", "type") == "UserMessage"
        or value_at(line, "payload", "type") == "user_message"  # in earlier versions
        for line in AppendedLines(log).read()
    )
