"""A conversation with one harness, as a host holds it."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from harness_bridge.base.arguments import expect
from harness_bridge.errors import BridgeError
from harness_bridge.events import Event, Failure, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.ledger import Ledger
from harness_bridge.runs.ending import end_turn
from harness_bridge.runs.feed import EventFeed
from harness_bridge.runs.launch import Task, TurnError, run_harness
from harness_bridge.runs.setup import RunSetup
from harness_bridge.runs.terms import Terms
from harness_bridge.runs.verdict import check_completion, run_checks
from harness_bridge.toolset.run_finish import OutputCollector
from harness_bridge.undo import run_diff, undo
from harness_manifests import Manifest
from harness_tools.process.tasks import sole_error

logger = logging.getLogger(__name__)


def check_prompt(prompt: str) -> None:
    expect("The prompt", prompt, str, "text that says what the harness should do")


class Run:
    """Made by `Bridge.start`. `events`, `result` and `cancel` speak of its latest turn."""

    def __init__(
        self,
        run: str,
        manifest: Manifest,
        setup: RunSetup,
        terms: Terms,
        tasks: TaskGroup,
        prompt: str,
    ) -> None:
        self.id = run
        self.root: Path = setup.project.workspace.root
        """Where the run works: the bridge's root, or the run's own worktree."""
        self._setup, self._terms, self._tasks = setup, terms, tasks
        self._manifest = manifest
        self._begin(prompt)

    def events(self) -> AsyncIterator[Event]:
        """Every event from the start of the turn, as it happens. The last is `RunFinished`."""
        return self._feed.read()

    async def result(self) -> RunFinished:
        """Wait for the turn to end. A turn that failed is a result, not an exception."""
        return await self._feed.result()

    def cancel(self) -> None:
        """End the harness and all that it started. The turn finishes as cancelled."""
        self._scope.cancel()

    async def follow_up(self, prompt: str) -> None:
        """Wait for this turn to end, then start the next one on the same terms."""
        check_prompt(prompt)
        await self.result()
        self._begin(prompt)

    async def diff(self) -> bytes:
        """All that the run has changed, and nothing else, as a patch that `git apply` takes."""
        return await anyio.to_thread.run_sync(run_diff, self._ledger, self.id)

    async def undo(self, *, turn: int | None = None, paths: Sequence[str] = ()) -> list[str]:
        """Take back the run, or one turn or some paths of it. Returns the restored paths.

        What the user has changed since is kept. On a conflict nothing is touched, and
        `BridgeError` names it.
        """
        expect("turn", turn, int | None, "a turn's number")
        return await anyio.to_thread.run_sync(
            partial(undo, self._ledger, self.id, turn=turn, paths=paths)
        )

    @property
    def _ledger(self) -> Ledger:
        if self._setup.closed.is_set():
            raise BridgeError(
                f"The bridge of run {self.id} is closed. Do this inside its `async with` block."
            )
        return self._setup.project.ledger

    def _begin(self, prompt: str) -> None:
        ledger = self._ledger
        with ExitStack() as stack:
            record = stack.enter_context(ledger.runs.next_turn(self.id))
            self._terms.store(record.memory)
            ledger.runs.remember(record)
            feed, scope = EventFeed(), anyio.CancelScope()
            held = stack.pop_all()
        self._feed, self._scope = feed, scope
        self._tasks.start_soon(self._take_turn, prompt, Turn(ledger, record, feed.add), scope, held)

    async def _take_turn(
        self, prompt: str, turn: Turn, scope: anyio.CancelScope, held: ExitStack
    ) -> None:
        attempt = _Attempt(self._manifest, self._setup, self._terms, turn)
        try:
            with scope, anyio.move_on_after(self._terms.timeout) as limit:
                await attempt.make(prompt)
            if limit.cancelled_caught and not scope.cancel_called:
                attempt.fail("timeout", f"The turn was stopped after {self._terms.timeout:g} s.")
        except Exception as failure:
            # One run's fault must not take the bridge's other runs with it.
            match error := sole_error(failure):
                case TurnError():
                    attempt.fail(error.failure.code, error.failure.message)
                case BridgeError():
                    attempt.fail("launch_failed", str(error))
                case _:
                    logger.exception("Run %s failed unexpectedly", self.id)
                    attempt.fail("internal", f"{type(error).__name__}: {error}")
        finally:
            with held:
                end_turn(turn, attempt.gates, attempt.end)


class _Attempt:
    """One turn. Whatever interrupts it, `end` says how far it got."""

    def __init__(self, manifest: Manifest, setup: RunSetup, terms: Terms, turn: Turn) -> None:
        self._manifest, self._setup, self._terms, self._turn = manifest, setup, terms, turn
        self.gates: list[Gate] = []
        self.end = RunFinished(status="cancelled")

    def fail(self, code: str, message: str) -> None:
        self.end = replace(self.end, status="failed", error=Failure(code, message))

    async def make(self, prompt: str) -> None:
        manifest, terms, turn = self._manifest, self._terms, self._turn
        output = None if terms.schema is None else OutputCollector(terms.schema)
        task = Task(
            manifest, f"{prompt}\n\n{output.INSTRUCTION}" if output else prompt, terms.model
        )
        tools = [output.tool] if output else []
        async with self._setup.gate(turn, manifest.call_budget_s, tools) as gate:
            self.gates.append(gate)
            offered = [tool.name for tool in gate.listed_tools()]
            gate.prerequisites.require(terms.require.calls_before_write, offered)
            text = await run_harness(task, gate, turn)
            self.end = replace(self.end, text=text, output=output.value if output else None)
        # Only now is the workspace still: the model's background commands ended with its gate.
        if output and not output.given:
            raise TurnError("no_output", "The model ended without a result that fits the schema.")
        self._check_completion()
        if terms.require.checks:
            async with self._setup.bare_gate(turn, manifest.call_budget_s) as gate:
                self.gates.append(gate)
                await run_checks(gate)
            self._check_completion()  # a check may change files too
        self.end = replace(self.end, status="finished")

    def _check_completion(self) -> None:
        record = self._turn.record
        changed = self._turn.ledger.changes.changed_files(record.id, record.turn)
        check_completion(self._terms.require, self._setup.project.workspace, changed)
