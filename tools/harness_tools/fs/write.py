"""fs_write: create a file, or replace one that has been read whole."""

from harness_tools.errors import ToolError
from harness_tools.fs.changing import ChangingCall
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context


class WriteArguments(Arguments):
    """The arguments of fs_write."""

    path: str
    content: str
    overwrite: bool = False
    """Replace a file that you have read whole."""


class FsWrite(ChangingCall):
    """A call of fs_write."""

    def __init__(
        self, arguments: WriteArguments, context: Context, *, refuse_credentials: bool
    ) -> None:
        size = len(arguments.content)
        super().__init__(context, size=size, refuse_credentials=refuse_credentials)
        if arguments.path.endswith("/"):
            raise ToolError("invalid", "The path ends in '/'. Name a file, or use fs_mkdir.")
        self._arguments = arguments
        self._file = context.workspace.resolve(arguments.path)
        self.actions = [self.writing(self._file)]

    def plan(self) -> None:
        path, content = self._file.path, self._arguments.content
        if self.context.workspace.status(path) is None:
            self.draft.create(path, content)
        elif self._arguments.overwrite:
            self.draft.overwrite(path, content)
        else:
            raise ToolError(
                "exists", f"{quoted(path)} exists. Use fs_edit, or read it and set overwrite."
            )
