"""The files that a host's function hands back, to be written like any other change."""

import os
from collections.abc import Sequence
from typing import Any

from pydantic_core import CoreSchema, core_schema

from harness_bridge.base.arguments import expect
from harness_tools.errors import ToolError
from harness_tools.fs.changing import ChangingCall, require_few
from harness_tools.fs.draft import too_large
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Entry
from harness_tools.text.quoting import quoted
from harness_tools.tool import Context
from harness_tools.workspace.umask import current_umask


class FileWrite:
    """Returned by a host tool, to have a file decided, approved, written and recorded for undo.

    Args:
        path: Relative to the run's root. Missing folders are made.
        content: Text is written in UTF-8.
        overwrite: Replace a file that is there, whether or not the model has read it.
    """

    # Not a dataclass: inside another value, one would become JSON and never be written.
    def __init__(
        self, path: str | os.PathLike[str], content: bytes | str, *, overwrite: bool = False
    ) -> None:
        expect("path", path, str | os.PathLike, "a file's path")
        if not isinstance(content, str):  # which may be blank
            expect("content", content, bytes, "bytes or text")
        expect("overwrite", overwrite, bool, "True or False")
        self.path, self.overwrite = os.fspath(path), overwrite
        self.content = content.encode() if isinstance(content, str) else content

    def __repr__(self) -> str:
        return f"<FileWrite {self.path!r}, {len(self.content):,} bytes>"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        return core_schema.is_instance_schema(cls)


class WriteFiles(ChangingCall):
    """The second half of a host tool's call: it writes all of the files, or none."""

    def __init__(
        self, files: Sequence[FileWrite], context: Context, *, refuse_credentials: bool
    ) -> None:
        require_few(files)
        size = sum(len(file.content) for file in files)
        super().__init__(context, size=size, refuse_credentials=refuse_credentials)
        self._files: dict[str, FileWrite] = {}
        actions = []
        for file in files:
            if file.path.endswith("/"):
                raise ToolError("invalid", f"{quoted(file.path)} ends in '/'. Name a file.")
            location = context.workspace.resolve(file.path)
            if len(file.content) > MAX_EDITABLE_BYTES:
                raise too_large(location.path)
            if location.path in self._files:
                raise ToolError(
                    "invalid", f"{quoted(location.path)} would be written twice. Name it once."
                )
            self._files[location.path] = file
            actions.append(self.writing(location))
        self.actions = actions

    def plan(self) -> None:
        usual_mode = 0o666 & ~current_umask()
        for path, file in self._files.items():
            mode = usual_mode
            if file.overwrite and (old := self.draft.get(path)) and old.kind == "file":
                mode = old.mode
                self.draft.remove(path)
            self.draft.add(path, Entry("file", file.content, mode))
