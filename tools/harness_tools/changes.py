"""A change to one path, and the journal that remembers it for recovery and undo."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

MAX_EDITABLE_BYTES = 16 * 1024 * 1024
MAX_FILES = 1_000
"""How many files one call may change, and still be undone."""

Kind = Literal["file", "link", "folder"]
Observation = Literal["command", "background", "quarantine"]
"""How a change that we did not write was seen: during a command in the foreground or in the
background, or as self-running configuration that a command made and we took away."""


@dataclass(frozen=True)
class Entry:
    """What is at a path."""

    kind: Kind
    data: bytes
    """A file's content, a link's target, or nothing for a folder."""
    mode: int
    """Permission bits. Always 0o777 for a link."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class Change:
    """`before` is None for a creation, and `after` for a deletion. A move is one of each."""

    path: str
    before: Entry | None
    after: Entry | None

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before)


def find_moves(changes: Sequence[Change]) -> dict[str, str]:
    """For each created path that holds just what a deleted one held, that deleted path."""
    gone: defaultdict[Entry, deque[str]] = defaultdict(deque)
    for change in changes:
        if change.before and not change.after and change.before.kind != "folder":
            gone[change.before].append(change.path)
    return {
        change.path: gone[change.after].popleft()
        for change in changes
        if change.after and not change.before and gone.get(change.after)
    }


class Journal(Protocol):
    def lock(self) -> AbstractContextManager[object]:
        """Keep every other writer of this workspace out, in this process and in others."""

    def begin(self, changes: Sequence[Change]) -> int:
        """Durably store the old bytes and the intent. If this raises, nothing may be written."""

    def settle(self, batch: int, *, applied: bool) -> None:
        """Record that all of a batch is on disk, or none of it."""

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        """The batches of this workspace whose writer died. Only meaningful under the lock."""

    def observe(self, changes: Sequence[Change], seen: Observation) -> None:
        """Record changes that are already on disk."""


@dataclass
class JournalWrapper:
    """Passes everything on. A subclass overrides only what it changes."""

    journal: Journal

    def lock(self) -> AbstractContextManager[object]:
        return self.journal.lock()

    def begin(self, changes: Sequence[Change]) -> int:
        return self.journal.begin(changes)

    def settle(self, batch: int, *, applied: bool) -> None:
        self.journal.settle(batch, applied=applied)

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        return self.journal.unsettled()

    def observe(self, changes: Sequence[Change], seen: Observation) -> None:
        self.journal.observe(changes, seen)
