"""What one client has seen of each file: the memory behind read-before-edit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness_tools.changes import Entry
from harness_tools.errors import ToolError


@dataclass(frozen=True, slots=True)
class _Stamp:
    digest: str
    whole: bool


class Stamps:
    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        self._stamps = {path: _Stamp(*stamp) for path, stamp in (saved or {}).items()}

    def save(self) -> dict[str, Any]:
        """JSON from which a later turn's stamps are made."""
        return {path: [stamp.digest, stamp.whole] for path, stamp in self._stamps.items()}

    def note_read(self, path: str, entry: Entry, *, whole: bool) -> None:
        earlier = self._stamps.get(path)
        whole = whole or earlier == _Stamp(entry.digest, whole=True)
        self._stamps[path] = _Stamp(entry.digest, whole)

    def note_written(self, path: str, entry: Entry) -> None:
        earlier = self._stamps.get(path)
        self._stamps[path] = _Stamp(entry.digest, whole=earlier is None or earlier.whole)

    def require(self, path: str, entry: Entry, *, whole: bool = False) -> None:
        stamp = self._stamps.get(path)
        if stamp is None:
            raise ToolError("not_read", f"{path} has not been read. Call fs_read on it first.")
        if stamp.digest != entry.digest:
            raise ToolError("stale", f"{path} changed since you read it. Read it again.")
        if whole and not stamp.whole:
            raise ToolError(
                "not_read", f"Only part of {path} has been read. Read all of it, or use fs_edit."
            )
