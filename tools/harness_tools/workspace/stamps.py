"""What one client has seen of each file: the memory behind read-before-edit."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness_tools.errors import ErrorCode, ToolError
from harness_tools.results import clip
from harness_tools.text.changes import Change, Entry
from harness_tools.text.diffs import readable_diff
from harness_tools.text.encodings import detect
from harness_tools.text.quoting import quoted
from harness_tools.workspace.shown_lines import Lines, Shown, ShownLines, confirmed, new_side

Position = tuple[int, int]
"""A line and a column, both from 1."""
Span = tuple[Position, Position]
START: Position = (1, 1)
END: Position = (sys.maxsize, 1)

_KEPT_BYTES = 32 * 1024 * 1024
_SHOWN_BYTES = 4_000
_SHOWN_LINES = 400


class UnreadError(ToolError):
    """Files have to be read first. `shown` is what the message itself shows of them."""

    def __init__(
        self, code: ErrorCode, message: str, paths: Sequence[str], shown: Sequence[Shown] = ()
    ) -> None:
        super().__init__(code, message)
        self.paths, self.shown = paths, shown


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

    def __init__(
        self,
        saved: Mapping[str, Any] | None = None,
        shown: Mapping[str, tuple[str, Lines]] | None = None,
        cells: Mapping[str, tuple[str, Lines]] | None = None,
    ) -> None:
        self.shown = ShownLines(shown or {})
        self.cells = ShownLines(cells or {})
        """The sources of notebooks' cells. Each goes by its hash, since its number can change."""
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

    def note_shown(self, path: str, digest: str, lines: Lines) -> None:
        """Count single lines as read. That allows an edit within them, and no more."""
        if lines:
            self.shown.add(path, digest, lines)

    def note_cell(self, digest: str, first: int, end: int) -> None:
        """Count the lines of a cell's source as read, from `first` up to `end`."""
        if first < end:
            self.cells.add(digest, digest, ((first, end),))

    def first_unseen_in_cell(self, digest: str) -> int:
        _, runs = self.cells.files.get(digest, ("", ()))
        return runs[0][1] if runs and runs[0][0] == 1 else 1

    def is_read_whole(self, path: str) -> bool:
        return path in self._stamps and self._stamps[path].first_unseen == END

    def note_written(self, files: Mapping[str, tuple[Entry, str | None]]) -> None:
        """Count the client's own writes as read, as far as it had read the old content.

        Each file comes with the path that it was made from, or None if the client supplied all of
        it.
        """
        whole = {
            origin for _, origin in files.values() if origin is None or self.is_read_whole(origin)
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
        """Raise `UnreadError` unless the client has read the file as it is now."""
        stamp = self._stamps.get(path)
        if stamp is None or stamp.digest != entry.digest:
            raise self.refusal(path, entry, may_show=may_show)
        if whole and stamp.first_unseen != END:
            line, column = stamp.first_unseen
            place = f"offset={line}, column={column}" if column > 1 else f"offset={line}"
            raise UnreadError(
                "not_read",
                f"Only part of {quoted(path)} has been read. Use fs_edit, or read on from {place}.",
                [path],
            )

    def refusal(self, path: str, entry: Entry, *, may_show: Callable[[str], bool]) -> UnreadError:
        """The error for a file that the client has not read as it is now."""
        if path not in self._stamps:
            return self._never_read(path, entry)
        return self._stale(path, entry, self._contents.get(path) if may_show(path) else None)

    def _never_read(self, path: str, entry: Entry) -> UnreadError:
        code: ErrorCode = "not_read"
        if self.shown.of(path, entry):
            problem = "has not been read, and the change reaches beyond the lines that you saw"
        elif path in self.shown.files:
            code, problem = "stale", "changed since you saw lines of it"
        else:
            problem = "has not been read"
        return UnreadError(code, f"{quoted(path)} {problem}. Call fs_read on it first.", [path])

    def _stale(self, path: str, entry: Entry, known: bytes | None) -> UnreadError:
        problem = f"{quoted(path)} changed since you read it. Read it again"
        if known is None:
            return UnreadError("stale", f"{problem}.", [path])
        diff = readable_diff([Change(path, Entry("file", known, entry.mode), entry)])
        shown = "\n".join(clip(diff, _SHOWN_BYTES).split("\n")[:_SHOWN_LINES])
        more = "\n[More changed.]" if len(shown) < len(diff) else ""
        encoding = detect(entry.data)
        lines = confirmed(encoding.decode(entry.data), new_side(shown)) if encoding else ()
        return UnreadError(
            "stale",
            f"{problem}, or edit only the lines below. What changed:\n{shown}{more}",
            [path],
            [(path, entry.digest, lines)],
        )

    def _keep(self, path: str, entry: Entry, delivered: tuple[Span, ...]) -> None:
        self._stamps[path] = _Stamp(entry.digest, delivered)
        self._kept_bytes += len(entry.data) - len(self._contents.pop(path, b""))
        self._contents[path] = entry.data
        while self._kept_bytes > _KEPT_BYTES:
            self._kept_bytes -= len(self._contents.pop(next(iter(self._contents))))
