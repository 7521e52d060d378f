"""What one client has seen of each file: the memory behind read-before-edit."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from harness_tools.errors import ToolError
from harness_tools.results import clip
from harness_tools.text.changes import Change, Entry
from harness_tools.text.diffs import readable_diff
from harness_tools.text.quoting import quoted

Position = tuple[int, int]
"""A line and a column, both from 1."""
Span = tuple[Position, Position]
START: Position = (1, 1)
END: Position = (sys.maxsize, 1)

_KEPT_BYTES = 32 * 1024 * 1024
_SHOWN_BYTES = 4_000


@dataclass(frozen=True, slots=True)
class _Stamp:
    """The hash of a file when it was read, and the parts that the client was given."""

    digest: str
    delivered: tuple[Span, ...]
    """In order, and not touching each other."""

    @property
    def first_unseen(self) -> Position:
        return self.delivered[0][1] if self.delivered and self.delivered[0][0] == START else START


class Stamps:
    """Which parts of which files one client has read, and their content at the time."""

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        self._stamps = {
            path: _Stamp(digest, tuple((tuple(start), tuple(end)) for start, end in spans))
            for path, (digest, spans) in (saved or {}).items()
        }
        # The latest contents, oldest first, only so that `stale` can show what changed.
        self._contents: dict[str, bytes] = {}
        self._kept_bytes = 0

    def save(self) -> dict[str, Any]:
        """JSON from which a later turn's stamps are made."""
        return {path: [stamp.digest, stamp.delivered] for path, stamp in self._stamps.items()}

    def note_read(self, path: str, entry: Entry, span: Span = (START, END)) -> None:
        earlier = self._stamps.get(path)
        spans = earlier.delivered if earlier and earlier.digest == entry.digest else ()
        joined: list[Span] = []
        for start, end in sorted([*spans, span]):
            if joined and start <= joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1])
            else:
                joined.append((start, end))
        self._keep(path, entry, tuple(joined))

    def note_written(self, files: Mapping[str, tuple[Entry, str | None]]) -> None:
        """Count the client's own writes as read, as far as it had read the old content.

        Each file comes with the path that it was made from, or None if the client supplied all of
        it.
        """
        whole = {
            origin
            for _, origin in files.values()
            if origin is None or self._stamps[origin].first_unseen == END
        }
        for path, (entry, origin) in files.items():
            self._keep(path, entry, ((START, END),) if origin in whole else ())

    def last_seen(self, path: str) -> bytes:
        """The content that the client last read or wrote. Empty if that is not kept."""
        return self._contents.get(path, b"")

    def is_fresh(self, path: str, entry: Entry) -> bool:
        return path in self._stamps and self._stamps[path].digest == entry.digest

    def require(
        self, path: str, entry: Entry, *, whole: bool, may_show: Callable[[str], bool]
    ) -> None:
        """Raise `not_read` or `stale` unless the client has read the file as it is now."""
        stamp = self._stamps.get(path)
        if stamp is None:
            raise ToolError(
                "not_read", f"{quoted(path)} has not been read. Call fs_read on it first."
            )
        if stamp.digest != entry.digest:
            shown = self._what_changed(path, entry) if may_show(path) else ""
            raise ToolError(
                "stale", f"{quoted(path)} changed since you read it. Read it again.{shown}"
            )
        if whole and stamp.first_unseen != END:
            line, column = stamp.first_unseen
            place = f"offset={line}, column={column}" if column > 1 else f"offset={line}"
            raise ToolError(
                "not_read",
                f"Only part of {quoted(path)} has been read. Use fs_edit, or read on from {place}.",
            )

    def _what_changed(self, path: str, entry: Entry) -> str:
        if (known := self._contents.get(path)) is None:
            return ""
        diff = readable_diff([Change(path, Entry("file", known, entry.mode), entry)])
        shown = clip(diff, _SHOWN_BYTES)
        return f" What changed:\n{shown}" + ("\n[More changed.]" if len(shown) < len(diff) else "")

    def _keep(self, path: str, entry: Entry, delivered: tuple[Span, ...]) -> None:
        self._stamps[path] = _Stamp(entry.digest, delivered)
        self._kept_bytes += len(entry.data) - len(self._contents.pop(path, b""))
        self._contents[path] = entry.data
        while self._kept_bytes > _KEPT_BYTES:
            self._kept_bytes -= len(self._contents.pop(next(iter(self._contents))))
