"""Hears of the file tools' own writes, which a command that runs meanwhile did not make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness_tools.text.changes import Change
from harness_tools.workspace.journal import JournalWrapper


@dataclass
class NotifyingJournal(JournalWrapper):
    """A journal that also tells `hear` of each batch that is on disk, still under the lock."""

    hear: Callable[[Sequence[Change]], None]
    _begun: dict[int, Sequence[Change]] = field(default_factory=dict)

    def begin(self, changes: Sequence[Change]) -> int:
        batch = self.journal.begin(changes)
        self._begun[batch] = changes
        return batch

    def settle(self, batch: int, *, applied: bool) -> None:
        self.journal.settle(batch, applied=applied)
        if (changes := self._begun.pop(batch, None)) and applied:
            self.hear(changes)
