"""fs_write: create a file, or replace one that has been read whole."""

from harness_policy import Category
from harness_tools.changes import Change, Entry
from harness_tools.errors import ToolError
from harness_tools.fs.changing import UMASK, ChangingCall
from harness_tools.tool import Arguments, Context, Tool


class WriteArguments(Arguments):
    path: str
    content: str
    overwrite: bool = False
    """Replace the file if it exists. You must have read all of it."""


class Write(ChangingCall):
    def __init__(self, arguments: WriteArguments, context: Context) -> None:
        super().__init__(context)
        self._arguments = arguments
        self._file = context.workspace.resolve(arguments.path)
        creates = context.workspace.status(self._file.path) is None
        self.actions = [context.action(Category.WRITE, self._file, creates=creates)]

    def plan(self) -> list[Change]:
        path, data = self._file.path, self._arguments.content.encode()
        before = self.context.workspace.entry(path)
        if before is None:
            return [Change(path, None, Entry("file", data, 0o666 & ~UMASK))]
        if not self._arguments.overwrite or before.kind != "file":
            raise ToolError("exists", f"{path} exists. Use fs_edit, or read it and set overwrite.")
        self.context.stamps.require(path, before, whole=True)
        return [Change(path, before, Entry("file", data, before.mode))]


FS_WRITE = Tool(
    "fs_write",
    "Create a file, and its parent folders. To change a file, prefer fs_edit.",
    WriteArguments,
    Write,
    [Category.WRITE],
)
