"""Hears of the file tools' own writes, which a command that runs meanwhile did not make."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from harness_tools.changes import Change, Journal, Observation


@dataclass
class Witness:
    """A journal that also tells `hear` of each batch that is on disk, still under the lock."""

    journal: Journal
    hear: Callable[[Sequence[Change]], None]
    _begun: dict[int, Sequence[Change]] = field(default_factory=dict)

    def lock(self) -> AbstractContextManager[object]:
        return self.journal.lock()

    def begin(self, changes: Sequence[Change]) -> int:
        batch = self.journal.begin(changes)
        self._begun[batch] = changes
        return batch

    def settle(self, batch: int, *, applied: bool) -> None:
        self.journal.settle(batch, applied=applied)
        if (changes := self._begun.pop(batch, None)) and applied:
            self.hear(changes)

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        return self.journal.unsettled()

    def observe(self, changes: Sequence[Change], seen: Observation) -> None:
        self.journal.observe(changes, seen)
