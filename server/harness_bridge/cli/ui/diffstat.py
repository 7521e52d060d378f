"""A patch in brief: how many lines each file gains and loses."""

import io
import os
from dataclasses import dataclass

from rich.text import Text

from harness_bridge.api.display import count, escape_line, quoted_path, unquoted_path
from harness_bridge.cli.ui.terminal import Margined

_FILE = b"diff --git "
_MAX_BAR = 20
_MAX_ALIGNED_NAME = 48
_NOTES = {
    b"new file mode ": "new",
    b"deleted file mode ": "deleted",
    b"new mode ": "mode",
    b"GIT binary patch": "binary",
}


@dataclass
class _Tally:
    added: int = 0
    removed: int = 0
    notes: tuple[str, ...] = ()


def diffstat(patch: bytes) -> Margined:
    """The remarks, a line for each file, and the totals of a patch from `RecordedRun.diff`."""
    remarks, files = _read(patch)
    names = [Text(escape_line(quoted_path(path))) for path in files]
    width = min(max((name.cell_len for name in names), default=0), _MAX_ALIGNED_NAME)
    most = max((file.added + file.removed for file in files.values()), default=0)
    scale = min(_MAX_BAR / (most or 1), 1)
    lines = [Text(escape_line(remark), "dim") for remark in remarks]
    for name, file in zip(names, files.values(), strict=True):
        name.pad_right(max(width - name.cell_len, 0))
        line = Text.assemble(" ", name, f" | {file.added + file.removed:>{len(str(most))}} ")
        for number, sign, style in ((file.added, "+", "green"), (file.removed, "-", "red")):
            line.append(sign * max(round(number * scale), min(number, 1)), style)
        line.rstrip()
        lines.append(line.append(f" ({', '.join(file.notes)})" if file.notes else "", "dim"))
    added = count(sum(file.added for file in files.values()), "line")
    removed = sum(file.removed for file in files.values())
    total = f"{count(len(files), 'file')} changed, {added} added, {removed:,} removed"
    return Margined([*lines, Text(total, "bold")], "", "  ┆ ")


def _read(patch: bytes) -> tuple[list[str], dict[str, _Tally]]:
    remarks: list[str] = []
    files: dict[str, _Tally] = {}
    file, in_hunks = None, False
    for line in io.BytesIO(patch):
        if line.startswith(_FILE):
            # Our patches have no renames, so the two names are of one length.
            both = os.fsdecode(line[len(_FILE) : -1])
            path = unquoted_path(both[: len(both) // 2]).removeprefix("a/")
            file, in_hunks = files.setdefault(path, _Tally()), False
        elif file is None:
            remarks.append(line.decode(errors="backslashreplace").removesuffix("\n"))
        elif in_hunks:
            file.added += line.startswith(b"+")
            file.removed += line.startswith(b"-")
        else:
            in_hunks = line.startswith(b"@@ ")
            file.notes += tuple(note for start, note in _NOTES.items() if line.startswith(start))
    return remarks, files
