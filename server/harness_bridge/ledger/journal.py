"""The journal as one call sees it: the tools' `Journal`, on the ledger's tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from harness_bridge.ledger.changes import IGNORED, Changes, Origin
from harness_bridge.ledger.runs import RunRecord
from harness_tools.text.changes import Change
from harness_tools.workspace.journal import Gap, Observation, Written


@dataclass
class CallJournal:
    """Records for one call of one run."""

    store: Changes
    run: RunRecord
    call: int = 0
    """0 for what no call does, such as `harness undo`."""
    announce: Callable[[int, Sequence[Change]], None] = lambda call, changes: None
    """Called with each batch once it is on disk, in the writer's thread."""
    origin: Origin = "tool"
    _own: tuple[int, Sequence[Change]] | None = None

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self.store.lock(self.run.root):
            yield

    def begin(self, changes: Sequence[Change]) -> int:
        batch = self.store.add(self.run, self.call, self.origin, changes, applied=False)
        self._own = batch, changes
        return batch

    def settle(self, batch: int, *, applied: bool) -> None:
        self.store.settle(batch, applied=applied)
        if applied and self._own and self._own[0] == batch:
            self.announce(self.call, self._own[1])

    def unsettled(self) -> Mapping[int, Sequence[Change]]:
        return self.store.unsettled(self.run.root)

    def observe(
        self, changes: Sequence[Change], seen: Observation, *, precedes: int | None = None
    ) -> None:
        self.store.add(self.run, self.call, seen, changes, applied=True, precedes=precedes)
        if seen not in IGNORED:
            self.announce(self.call, changes)

    def note_gaps(self, gaps: Mapping[str, Gap]) -> None:
        if gaps:
            self.store.add_gaps(self.run, gaps)

    def position(self) -> int:
        with self.lock():
            return self.store.end()

    def written_since(self, position: int) -> tuple[Sequence[Written], int]:
        end = max(self.store.end(), position)
        return self.store.written_between(self.run.root, position, end), end

    def for_git(self) -> "CallJournal":
        return replace(self, origin="git", announce=lambda call, changes: None)
