"""The turn under way: where its records go, and who hears its events."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from harness_bridge.events import Event, RunStarted
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.runs import RunRecord


@dataclass
class Turn:
    ledger: Ledger
    record: RunRecord
    listener: Callable[[Event], None] | None = None
    _emitted: int = 0
    _has_started: bool = False

    def emit(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            if self._has_started:  # the checks have a gate of their own, in the same turn
                return
            self._has_started = True
        if self.listener:
            self._emitted += 1
            event = replace(event, run=self.record.id, turn=self.record.turn, seq=self._emitted)
            self.listener(event)
