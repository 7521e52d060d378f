"""Keeps OpenCode's conversations in a database in the run's folder."""

import sqlite3
from contextlib import closing
from pathlib import Path

from harness_manifests.errors import RecipeError
from harness_manifests.program import Program, user_folder

_LOGIN_TABLES = ("account", "control_account", "credential")


def database(private: Path, program: Program) -> Path:
    """The run's own, unless the user's holds a login or this run's earlier turns."""
    ours = private / "opencode.db"
    data = user_folder(program.environment, "XDG_DATA_HOME", ".local/share")
    theirs = data / "opencode" / "opencode.db"
    if ours.exists() or not theirs.exists():
        return ours
    is_needed = _has_row(theirs, "session WHERE directory = ?", str(program.cwd)) or any(
        _has_row(theirs, table) for table in _LOGIN_TABLES
    )
    return theirs if is_needed else ours


def take_up(private: Path, session: str, program: Program) -> bool:
    """It hangs on another folder's conversation, so those of a moved run get the new folder."""
    path, cwd = database(private, program), str(program.cwd)
    if not _has_row(path, "session WHERE id = ?", session):
        return False
    if path.parent != private:
        return _has_row(path, "session WHERE id = ? AND directory = ?", session, cwd)
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("UPDATE session SET directory = ?1 WHERE directory != ?1", (cwd,))
    except sqlite3.Error as error:
        raise _unusable(path, error) from None
    return True


def _has_row(path: Path, source: str, *values: str) -> bool:
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            return bool(connection.execute(f"SELECT 1 FROM {source} LIMIT 1", values).fetchone())
    except sqlite3.Error as error:
        if str(error).startswith("no such"):  # this version lacks the table
            return False
        # To answer no would give up a conversation that may only be locked.
        raise _unusable(path, error) from None


def _unusable(path: Path, error: sqlite3.Error) -> RecipeError:
    return RecipeError(f"{path} cannot be used: {error}. Try again, or move that file away.")
