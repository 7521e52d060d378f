"""Puts a change of one cell into a notebook's text, in the layout that the text has."""

import hashlib
import json
import re
from itertools import count

from harness_tools.fs.notebook.document import Json, Notebook
from harness_tools.text.encodings import split_lines
from harness_tools.text.json_editing import Container, Style

# The escape of a character beyond ASCII, unless its own backslash is escaped.
_WIDE_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*+\\u(?!00[0-7])")


class Splicer:
    """Makes the text of a notebook with one cell changed. Cells are counted from 1."""

    def __init__(self, notebook: Notebook, *, is_unicode: bool) -> None:
        """A file that is not in a Unicode encoding gets escapes, which any encoding can hold."""
        self._notebook, text = notebook, notebook.text
        self._top = Container(text)
        self._cells = Container(self._top["cells"].value)
        has_escapes = text.isascii() and "\\u" in text and bool(_WIDE_ESCAPE.search(text))
        self._style = self._top.style(is_ascii=has_escapes or not is_unicode)

    def delete(self, number: int) -> str:
        self._cells.remove(number - 1)
        return self._with_cells(str(self._cells))

    def insert(self, number: int, kind: str, source: str) -> str:
        cell: Json = {"cell_type": kind, "metadata": {}, "source": split_lines(source)}
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        if self._notebook.has_ids:
            cell["id"] = self._new_id(source)
        cell = dict(sorted(cell.items()))
        if not self._cells.members:
            return self._with_cells(self._style.write([cell], self._top["cells"].lead))
        beside = self._cells.members[max(number - 2, 0)]
        # It is laid out like its neighbour, since some files give each cell one line.
        neighbour = Container(beside.value)
        style = neighbour.style(is_ascii=self._style.is_ascii)
        self._cells.insert(number - 1, style.write(cell, neighbour.last_space), style)
        return self._with_cells(str(self._cells))

    def replace(self, number: int, kind: str, source: str | None) -> str:
        """Without `source`, the cell keeps its own."""
        old, cell = self._notebook.cell(number), Container(self._cells.members[number - 1].value)
        style = cell.style(is_ascii=self._style.is_ascii)
        if source is not None:
            cell.set("source", _source_text(cell, source, style), style)
        if kind != old["cell_type"]:
            cell.set("cell_type", style.scalar(kind), style)
            cell.discard("outputs")
            cell.discard("attachments" if kind == "code" else "execution_count")
        if kind == "code" or cell.index("outputs") is not None:  # a kind that we do not know
            cell.set("execution_count", "null", style)
            cell.set("outputs", "[]", style)
        self._cells.put(number - 1, str(cell))
        return self._with_cells(str(self._cells))

    def _with_cells(self, cells: str) -> str:
        self._top.set("cells", cells, self._style)
        return str(self._top)

    def _new_id(self, source: str) -> str:
        """Not random: an approval is bound to the change, which a repeated call has to match."""
        taken = {str(cell.get("id")) for cell in self._notebook.cells}
        seeds = (ascii((attempt, len(taken), source)).encode() for attempt in count())
        ids = (hashlib.sha256(seed).hexdigest()[:8] for seed in seeds)
        return next(found for found in ids if found not in taken)


def _source_text(cell: Container, source: str, style: Style) -> str:
    """The source as a string or as lines, whichever it was. Lines that stay keep their spelling."""
    old = "[]" if cell.index("source") is None else cell["source"].value
    if old.startswith('"'):
        return old if json.loads(old) == source else style.scalar(source)
    stored, lines = Container(old), split_lines(source)
    if not (stored.members and lines):
        return style.write(lines, cell.members[-1].lead)
    spelled = {json.loads(member.value): member.value for member in stored.members}
    for index, line in enumerate(lines):
        text = spelled.get(line) or style.scalar(line)
        if index < len(stored.members):
            stored.put(index, text)
        else:
            stored.insert(index, text, style)
    while len(stored.members) > len(lines):
        stored.remove(len(stored.members) - 1)
    return str(stored)
