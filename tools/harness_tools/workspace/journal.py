"""What the write path needs of the record that remembers changes, for recovery and undo."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from harness_tools.text.changes import Change

Observation = Literal["command", "background", "ignored", "ignored-background", "quarantine"]
"""How a change that we did not write was seen: during a command, or when it may just as well have
been the user's; either of those to a file that git ignores; or as self-running configuration
that a command made and we took away."""

Gap = Literal["lost", "unread", "arrived", "output"]
"""What the journal lacks about a path that changed: its old content, its new content, where it was
moved from, or the files that went from a folder of build output."""


@dataclass(frozen=True)
class Written:
    """A change to this workspace that any run has in the journal."""

    batch: int
    change: Change
    is_exact: bool
    """A tool or an undo wrote it, so `before` is what the path held at that very moment."""


class Journal(Protocol):
    """The durable record of a workspace's changes.

    Any method may wait for another process, so call it from a worker thread.
    """

    def lock(self) -> AbstractContextManager[object]:
        """Keep every other writer of this workspace out, in this process and in others."""

    def begin(self, changes: Sequence[Change]) -> int:
        """Durably store the old bytes and the intent. If this raises, nothing may be written."""

    def settle(self, batch: int, *, applied: bool) -> None:
        """Record that all of a batch is on disk, or none of it."""

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        """The batches of this workspace whose writer died. Only meaningful under the lock."""

    def observe(
        self, changes: Sequence[Change], seen: Observation, *, precedes: int | None = None
    ) -> None:
        """Record changes that are already on disk, or that came before the batch `precedes`."""

    def note_gaps(self, gaps: Mapping[str, Gap]) -> None:
        """Durably record what undo will not be able to take back."""

    def position(self) -> int:
        """Where the journal ends, once no write is under way."""

    def written_since(self, position: int) -> tuple[Sequence[Written], int]:
        """What all runs have recorded here after `position`, in order, and the new position."""

    def for_git(self) -> "Journal":
        """The journal for a switch, a merge or a stash. Undo takes none of their writes back."""


@dataclass
class JournalWrapper:
    """A journal that forwards to another. A subclass overrides only what it changes."""

    journal: Journal

    def lock(self) -> AbstractContextManager[object]:
        return self.journal.lock()

    def begin(self, changes: Sequence[Change]) -> int:
        return self.journal.begin(changes)

    def settle(self, batch: int, *, applied: bool) -> None:
        self.journal.settle(batch, applied=applied)

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        return self.journal.unsettled()

    def observe(
        self, changes: Sequence[Change], seen: Observation, *, precedes: int | None = None
    ) -> None:
        self.journal.observe(changes, seen, precedes=precedes)

    def note_gaps(self, gaps: Mapping[str, Gap]) -> None:
        self.journal.note_gaps(gaps)

    def position(self) -> int:
        return self.journal.position()

    def written_since(self, position: int) -> tuple[Sequence[Written], int]:
        return self.journal.written_since(position)

    def for_git(self) -> Journal:
        return self.journal.for_git()
