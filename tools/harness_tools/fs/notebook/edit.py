"""notebook_edit: replace, insert or delete one cell, and leave every other byte as it is."""

from dataclasses import replace
from typing import Literal

from harness_tools.errors import ToolError
from harness_tools.fs.changing import ChangingCall
from harness_tools.fs.notebook.document import (
    Json,
    Notebook,
    lines_of,
    mapping,
    outputs_of,
    source_of,
)
from harness_tools.fs.notebook.outputs import label
from harness_tools.fs.notebook.splicing import Splicer
from harness_tools.results import Result, count, valid_unicode
from harness_tools.text.diffs import hunks
from harness_tools.text.encodings import UTF8, Encoding, rewrite, split_lines, usual_line_end
from harness_tools.text.escaping import escape_source
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Preview

_VERBS = {"replace": "Changed", "insert": "Inserted", "delete": "Deleted"}


class NotebookEditArguments(Arguments):
    """The arguments of notebook_edit. An inserted cell gets the number `cell`."""

    path: str
    cell: int
    source: str | None = None
    kind: Literal["code", "markdown", "raw"] | None = None
    action: Literal["replace", "insert", "delete"] = "replace"


class NotebookEdit(ChangingCall):
    """A call of notebook_edit. Inserting the first cell into a file that is not there makes it."""

    def __init__(
        self, arguments: NotebookEditArguments, context: Context, *, refuse_credentials: bool
    ) -> None:
        source = arguments.source
        super().__init__(context, size=len(source or ""), refuse_credentials=refuse_credentials)
        if source is None and arguments.action != "delete" and not arguments.kind:
            raise ToolError("invalid", "Give source, the cell's whole new text, or set action.")
        if source and valid_unicode(source) != source:
            raise ToolError("invalid", "The source holds broken Unicode. Take that out.")
        self._arguments, self._file = arguments, context.workspace.resolve(arguments.path)
        self.actions = [self.writing(self._file)]
        self._old: Json = {}
        """The cell as it was. Empty for a new one."""
        self._kind = self._source = ""
        self._cells_before = 0
        self._written = lines_of("")

    def is_small(self) -> bool:
        return False  # even a small file can have thousands of cells to go through

    def plan(self) -> None:
        path, arguments = self._file.path, self._arguments
        is_first_cell = (arguments.action, arguments.cell) == ("insert", 1)
        if is_first_cell and path.lower().endswith(".ipynb") and self.draft.get(path) is None:
            self.draft.create(path, self._changed(Notebook(path, ""), UTF8))
            return
        try:
            encoding, text = self.draft.text(path)
        except ToolError as error:
            if error.code != "not_read":
                raise
            advice = "Call notebook_read on it first."
            raise ToolError("not_read", f"{quoted(path)} has not been read. {advice}") from None
        self.draft.update(path, encoding, self._changed(Notebook(path, text), encoding))

    def _changed(self, notebook: Notebook, encoding: Encoding) -> str:
        """The notebook's new text."""
        number, source, kind = self._arguments.cell, self._arguments.source, self._arguments.kind
        splicer = Splicer(notebook, is_unicode=encoding.codec.startswith("utf"))
        self._cells_before = len(notebook.cells)
        if self._arguments.action == "insert":
            if not 1 <= number <= len(notebook.cells) + 1:
                advice = f"To add one at the end, use cell={len(notebook.cells) + 1}."
                raise ToolError("invalid", f"{notebook.no_cell(number).message} {advice}")
            self._kind, self._source = kind or "code", source or ""
            self._written = lines_of(self._source)
            return splicer.insert(number, self._kind, self._source)
        self._old = old = notebook.cell(number)
        if self._arguments.action == "delete":
            return splicer.delete(number)
        if kind == "code" and old.get("attachments"):
            raise ToolError(
                "invalid",
                f"Cell {number} has attached images, which a code cell cannot hold. "
                "Insert a new cell instead.",
            )
        was = source_of(old)
        self._kind = kind or old["cell_type"]
        self._source = was if source is None else rewrite(was, source, usual_line_end(was))
        if self._source != was:
            self._require_seen(was)
            self._written = lines_of(self._source)
        return splicer.replace(number, self._kind, None if self._source == was else self._source)

    def _require_seen(self, source: str) -> None:
        """A new source overwrites the old without quoting it, so all of that has to be known."""
        stamps, path, lines = self.context.stamps, self._file.path, lines_of(source)
        unseen = stamps.first_unseen_in_cell(lines.digest)
        if unseen < lines.end and not stamps.is_read_whole(path):
            number = self._arguments.cell
            raise ToolError(
                "not_read",
                f"This would replace lines of cell {number} that you have not read. "
                f"Call notebook_read with cell={number}, offset={unseen} first.",
            )

    async def apply(self) -> Result:
        result = await super().apply()
        self.context.stamps.note_cell(*self._written)
        return result

    def report(self) -> str:
        if not self.draft.changes():
            return super().report()
        action, number = self._arguments.action, self._arguments.cell
        lines = [f"{_VERBS[action]} {self._subject()}.", *self._effects()]
        if action == "insert" and number <= self._cells_before:
            lines.append("The number of each later cell is now one higher.")
        elif action == "delete" and number < self._cells_before:
            lines.append("The number of each later cell is now one lower.")
        return " ".join(lines)

    def summary(self) -> str:
        return f"{self._arguments.action} {self._subject()}"

    def preview(self) -> Preview:
        """The cell's source as a diff. One of the file would be escaped JSON and base64."""
        diff = hunks(_ended_lines(source_of(self._old)), _ended_lines(self._source))
        notes = [f"\\ {note}\n" for note in (*self._effects(), *self.draft.notes)]
        return replace(super().preview(), detail=escape_source("".join([*diff, *notes])))

    def _subject(self) -> str:
        kind = label(self._old.get("cell_type", self._kind))
        return f"{kind} cell {self._arguments.cell} of {quoted(self._file.path)}"

    def _effects(self) -> list[str]:
        """What happens besides the change of the source."""
        effects = []
        if self._old and self._kind not in ("", self._old["cell_type"]):
            effects.append(f"It becomes a {self._kind} cell.")
        if outputs := outputs_of(self._old):
            effects.append(f"This removes {count(len(outputs), 'output')}.")
        if self._arguments.action == "delete" and (files := mapping(self._old.get("attachments"))):
            effects.append(f"This removes {count(len(files), 'attachment')}.")
        return effects


def _ended_lines(source: str) -> list[str]:
    """A cell seldom ends in a line break, which a diff would remark on every time."""
    return split_lines(source.removesuffix("\n") + "\n") if source else []
