"""Changes as a unified diff."""

import difflib
from collections.abc import Iterable

from harness_tools.changes import Change, Entry


def readable_diff(changes: Iterable[Change]) -> str:
    """A diff for a person or a model to read."""
    return "".join(map(_file_diff, changes))


def _file_diff(change: Change) -> str:
    lines = difflib.unified_diff(
        _lines(change.before),
        _lines(change.after),
        f"a/{change.path}" if change.before else "/dev/null",
        f"b/{change.path}" if change.after else "/dev/null",
    )
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _lines(entry: Entry | None) -> list[str]:
    data = entry.data if entry else b""
    return [line.decode(errors="replace") for line in data.splitlines(keepends=True)]
