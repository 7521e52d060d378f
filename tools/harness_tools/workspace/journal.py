"""What the write path needs of the record that remembers changes, for recovery and undo."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from harness_tools.text.changes import Change

Observation = Literal["command", "background", "quarantine"]
"""How a change that we did not write was seen: during a command in the foreground or in the
background, or as self-running configuration that a command made and we took away."""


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

    def observe(self, changes: Sequence[Change], seen: Observation) -> None:
        """Record changes that are already on disk."""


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

    def observe(self, changes: Sequence[Change], seen: Observation) -> None:
        self.journal.observe(changes, seen)
