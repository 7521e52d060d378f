"""Reports the file tools' writes, so that a running command is not blamed for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness_tools.text.changes import Change
from harness_tools.workspace.journal import JournalWrapper


@dataclass
class NotifyingJournal(JournalWrapper):
    """A journal that calls `on_written` with each batch that is on disk, still under the lock."""

    on_written: Callable[[Sequence[Change]], None]
    _begun: dict[int, Sequence[Change]] = field(default_factory=dict)

    def begin(self, changes: Sequence[Change]) -> int:
        batch = self.journal.begin(changes)
        self._begun[batch] = changes
        return batch

    def settle(self, batch: int, *, applied: bool) -> None:
        self.journal.settle(batch, applied=applied)
        if (changes := self._begun.pop(batch, None)) and applied:
            self.on_written(changes)
