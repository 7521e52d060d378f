"""fs_read: numbered lines of one file."""

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.results import Result, page
from harness_tools.tool import Arguments, Call, Context, Tool


class ReadArguments(Arguments):
    path: str
    offset: int = 1
    """The first line, counted from 1. A negative offset counts from the end."""
    limit: int | None = Field(None, ge=1)
    """The most lines to return."""


class Read(Call):
    def __init__(self, arguments: ReadArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._file = context.workspace.resolve(arguments.path)
        self.actions = [context.action(Category.READ, self._file)]

    async def apply(self) -> Result:
        path, offset = self._file.path, self._arguments.offset
        entry = self._context.workspace.entry(path)
        if entry is None:
            raise ToolError("not_found", f"{path} does not exist. Search for the right name.")
        if entry.kind != "file" or b"\0" in entry.data:
            raise ToolError("invalid", f"{path} is not a text file.")
        lines = entry.data.decode(errors="replace").removesuffix("\n").split("\n")
        first = max(len(lines) + offset + 1 if offset < 0 else offset, 1)
        numbered = ["", *(f"{number}\t{line}" for number, line in enumerate(lines, 1))]
        text = page(numbered, first, self._arguments.limit)
        self._context.stamps.note_read(path, entry, whole=text == "\n".join(numbered[1:]))
        return Result(text)


FS_READ = Tool(
    "fs_read",
    "Read a file as numbered lines. Read a file before you edit it.",
    ReadArguments,
    Read,
    [Category.READ],
)
