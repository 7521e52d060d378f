"""Begins a turn for each prompt that the person sends in an interface."""

import anyio

from harness_bridge.events import RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.harnesses.following import TurnError
from harness_manifests import reports
from harness_manifests.launching import InterfaceWatcher
from harness_tools.process.threads import finish_in_thread
from harness_tools.results import valid_unicode

_POLL_S = 0.5


class PromptTurns:
    """Acts on what a watcher reports: now and then, and before each call."""

    def __init__(self, turn: Turn, gate: Gate) -> None:
        self.count = 0
        """How many prompts there have been since the interface opened."""
        self.has_seen_calls = False
        self._turn, self._recorder, self._instructions = turn, gate.recorder, gate.instructions
        self._watcher: InterfaceWatcher | None = None
        self._failure: Exception | None = None
        self._lock = anyio.Lock()

    async def follow(self, watcher: InterfaceWatcher) -> None:
        """Watch until cancelled. Raises what has to end the conversation."""
        self._watcher = watcher
        while True:
            await self.catch_up()
            await anyio.sleep(_POLL_S)

    async def before_call(self) -> None:
        self.has_seen_calls = True
        await self.catch_up()

    async def catch_up(self) -> None:
        """Hear all that has happened. Once this has raised, it always does, so no call gets by."""
        async with self._lock:
            if self._failure is None and (watcher := self._watcher):
                try:
                    with anyio.CancelScope(shield=True):  # a report is given only once
                        for report in await finish_in_thread(lambda: list(watcher.look())):
                            await self._hear(report)
                except Exception as error:
                    self._failure = error
            if self._failure:
                raise self._failure

    async def _hear(self, report: reports.Report) -> None:
        match report:
            case reports.Prompted(text, session):
                if self._turn.state.session not in (None, session):
                    await self._start_over()
                self._turn.note_session(session)
                if self.count:
                    await self._turn.begin_next(await self._end_so_far(), text)
                else:
                    await self._turn.note_prompt(text)
                self.count += 1
            case reports.Used(cumulative=True):  # or a later headless turn would report it all
                self._turn.note_tokens(
                    (report.input_tokens, report.cached_input_tokens, report.output_tokens)
                )
            case reports.Failed(code, message):
                raise TurnError(code, message)

    async def _start_over(self) -> None:
        """After `/clear` or `/new`, the model has seen nothing."""
        self._turn.forget_reads()
        if self._instructions:
            await self._instructions.start_over()

    async def _end_so_far(self) -> RunFinished:
        record, changes = self._turn.record, self._turn.ledger.changes
        changed = await finish_in_thread(changes.changed_files, record.id, record.turn)
        self._recorder.emit_diffs()
        denied, self._recorder.denied = self._recorder.denied, 0
        files = tuple(map(valid_unicode, changed))
        return RunFinished(status="finished", changed_files=files, denied=denied)
