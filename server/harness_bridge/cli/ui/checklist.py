"""A list of things that were checked, as `verify` and `doctor` print it."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from harness_bridge.api.display import escape

_MARKS = {True: ("✓", "green"), False: ("✗", "red"), None: ("!", "yellow")}


def checklist(rows: Iterable[tuple[bool | None, str, str]]) -> Table:
    """A table with a mark, a name and a detail in each row."""
    table = Table.grid(padding=(0, 1))
    table.add_column(min_width=1)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for outcome, name, detail in rows:
        table.add_row(Text(*_MARKS[outcome]), name, Text(escape(detail)))
    return table
