"""The turn under way: the owner of the run's state, and the one outlet for its events."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from harness_bridge.events import Event, RunStarted
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.event_log import EventWriter
from harness_bridge.ledger.runs import RunRecord, Status
from harness_bridge.ledger.state import RunState, Terms
from harness_tools.project.package import Check
from harness_tools.results import valid_unicode
from harness_tools.text.credentials import mask_credentials
from harness_tools.workspace.stamps import Stamps

EventListener = Callable[[Event], None]


class Turn:
    """One prompt and all that follows from it, or the whole life of a served run."""

    def __init__(
        self,
        ledger: Ledger,
        record: RunRecord,
        state: RunState,
        prompt: str | None,
        listeners: Sequence[EventListener],
    ) -> None:
        self.ledger, self.record = ledger, record
        self.prompt = prompt
        """As it is stored and shown: without credentials."""
        self.stamps = Stamps(state.stamps, state.shown_lines, state.shown_cells)
        self._state, self._listeners = state, listeners
        self._emitted, self._has_started = 0, False

    @property
    def state(self) -> RunState:
        return self._state

    def emit(self, event: Event) -> None:
        """Number a new event, store it, and hand it to the listener."""
        if isinstance(event, RunStarted):
            if self._has_started:  # the checks have a gate of their own, in the same turn
                return
            self._has_started = True
        self._emitted += 1
        # In place, since nobody has it yet. `replace` would take a fiftieth of a read's time.
        vars(event).update(run=self.record.id, turn=self.record.turn, seq=self._emitted)
        for listener in self._listeners:
            listener(event)

    def note_checks(self, checks: Sequence[Check]) -> None:
        self._state = replace(self._state, checks=tuple(checks))

    def note_session(self, session: str) -> None:
        self._state = replace(self._state, session=session)

    def note_tokens(self, totals: tuple[int, int, int]) -> None:
        self._state = replace(self._state, tokens=totals)

    def note_instructions(self, given: Mapping[str, tuple[str, ...]]) -> None:
        known = {**self._state.given_instructions, **given}
        self._state = replace(self._state, given_instructions=known)

    def note_success(self, tool: str) -> None:
        """Strike a tool off the calls that are due, if it was the next of them."""
        if self._state.calls_due[:1] == (tool,):
            self._state = replace(self._state, calls_due=self._state.calls_due[1:])

    def finish(self, status: Status) -> None:
        """Store the status, and the state for the next turn. It may wait for the ledger."""
        lines, cells = dict(self.stamps.shown.files), dict(self.stamps.cells.files)
        state = replace(
            self._state, stamps=self.stamps.save(), shown_lines=lines, shown_cells=cells
        )
        self.ledger.runs.finish_turn(self.record.id, status, state)


@contextmanager
def open_turn(
    ledger: Ledger, run: str, prompt: str | None, terms: Terms, listener: EventListener
) -> Iterator[Turn]:
    """Begin a run's next turn, and hold it for the block. Entering may wait; leaving does not."""
    if prompt is not None:
        prompt = mask_credentials(valid_unicode(prompt))
    with (
        ledger.runs.next_turn(run, prompt, terms) as (record, state),
        closing(EventWriter(ledger.runs.events_file(run, record.turn))) as stored,
    ):
        yield Turn(ledger, record, state, prompt, [stored.append, listener])
