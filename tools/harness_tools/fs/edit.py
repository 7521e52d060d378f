"""fs_edit: literal replacements in files that have been read."""

from dataclasses import replace

from pydantic import Field

from harness_policy import Category
from harness_tools.changes import Change, Entry
from harness_tools.errors import ToolError
from harness_tools.fs.changing import ChangingCall
from harness_tools.tool import Arguments, Context, Tool


class Replacement(Arguments):
    path: str
    old: str = Field(min_length=1)
    """The exact text to replace, without line numbers. It must occur once, unless `all` is set."""
    new: str
    all: bool = False


class EditArguments(Arguments):
    edits: list[Replacement] = Field(min_length=1)
    """Applied in order."""


class Edit(ChangingCall):
    def __init__(self, arguments: EditArguments, context: Context) -> None:
        super().__init__(context)
        self._edits = [(context.workspace.resolve(edit.path), edit) for edit in arguments.edits]
        files = dict.fromkeys(file for file, _ in self._edits)
        self.actions = [context.action(Category.WRITE, file) for file in files]

    def plan(self) -> list[Change]:
        originals: dict[str, Entry] = {}
        edited: dict[str, bytes] = {}
        for file, edit in self._edits:
            path = file.path
            if path not in originals:
                originals[path] = self._read_before(path)
                edited[path] = originals[path].data
            occurrences = edited[path].count(edit.old.encode())
            if occurrences == 0:
                raise ToolError("no_match", f"The old text is not in {path}. Copy it exactly.")
            if occurrences > 1 and not edit.all:
                raise ToolError(
                    "ambiguous",
                    f"The old text occurs {occurrences} times in {path}. Add context, or set all.",
                )
            edited[path] = edited[path].replace(edit.old.encode(), edit.new.encode())
        return [
            Change(path, old, replace(old, data=edited[path])) for path, old in originals.items()
        ]

    def _read_before(self, path: str) -> Entry:
        entry = self.context.workspace.entry(path)
        if entry is None:
            raise ToolError("not_found", f"{path} does not exist. Create it with fs_write.")
        self.context.stamps.require(path, entry)
        return entry


FS_EDIT = Tool(
    "fs_edit",
    "Replace exact text in one file or many, all or nothing. Read each file first.",
    EditArguments,
    Edit,
    [Category.WRITE],
)
