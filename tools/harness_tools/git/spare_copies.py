"""Copies of files whose changes the journal would miss, kept for as long as hooks run."""

import os
from collections.abc import Container, Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from harness_tools.errors import ToolError
from harness_tools.text.changes import Change, Entry, FileEntry
from harness_tools.text.quoting import quoted
from harness_tools.workspace.paths import Workspace


class SpareCopies:
    """What some paths held at one moment, in `store`, which hooks cannot see. Everything blocks."""

    def __init__(self, workspace: Workspace, store: Path) -> None:
        self._workspace, self._store = workspace, store
        self._before: dict[str, Entry | None] = {}

    def keep(self, paths: Iterable[str]) -> None:
        """Copy these paths, and note the folders above them. Raises `ToolError` if one fails."""
        for path in paths:
            try:
                self._before[path] = self._copy(self._workspace.reference(path))
            except OSError as error:
                raise ToolError(
                    "failed",
                    f"{quoted(path)} could not be copied to keep it safe from hooks: "
                    f"{error.strerror}. Tell the user.",
                ) from None
            while (path := os.path.dirname(path)) and path not in self._before:
                self._before[path] = self._copy(self._workspace.reference(path))

    def changes(self, known: Container[str]) -> list[Change]:
        """What has happened to the paths since, apart from those that are `known`."""
        found = (
            Change(path, before, self._workspace.reference(path))
            for path, before in sorted(self._before.items(), reverse=True)
            if path not in known
        )
        return [change for change in found if change.before != change.after]

    def _copy(self, entry: Entry | None) -> Entry | None:
        if not isinstance(entry, FileEntry):
            return entry
        with open(self._store, "ab") as store:
            offset = store.tell()
            store.writelines(entry.chunks())
        return FileEntry(entry.digest, entry.size, entry.mode, partial(_read, self._store), offset)


def _read(path: Path) -> BinaryIO:
    return open(path, "rb")
