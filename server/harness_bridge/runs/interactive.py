"""A run in the harness's own interface: one process and one gate, and a turn for each prompt."""

import os
from contextlib import AbstractAsyncContextManager, ExitStack
from dataclasses import replace
from typing import Protocol

import anyio

from harness_bridge.base.environment import Environment
from harness_bridge.events import Notice, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import EventListener, Turn
from harness_bridge.harnesses.following import TurnError
from harness_bridge.harnesses.interface import start_interface
from harness_bridge.mcp.http import serve_http
from harness_bridge.mcp.server import BridgeServer
from harness_bridge.runs.briefing import expanded
from harness_bridge.runs.ending import end_turn, failure_of
from harness_bridge.runs.launch import never_connected, prepare_launch, with_next_step
from harness_bridge.runs.prompt_turns import PromptTurns
from harness_bridge.runs.setup import PlannedRun
from harness_manifests import Manifest
from harness_tools.process.tasks import background_tasks
from harness_tools.process.terminal import PseudoTerminal
from harness_tools.process.threads import finish_in_thread

_EXIT_S = 2
_UNREAD = (
    "{name}'s records could not be read, so all was one turn and native calls were not watched "
    "for. Update harness-bridge."
)


class Terminal(Protocol):
    """The person's screen and keyboard."""

    @property
    def size(self) -> os.terminal_size: ...

    async def run(self, program: PseudoTerminal) -> None:
        """Pass keys and output, until the program ends or the terminal is closed."""


async def run_interface(
    planning: AbstractAsyncContextManager[PlannedRun],
    prompt: str,
    terminal: Terminal,
    listener: EventListener,
) -> None:
    """Hold the conversation until the person quits. A failure is in the last `run.finished`."""
    turns: list[Turn] = []
    gates, end = [], RunFinished(status="cancelled")
    with ExitStack() as held:
        try:
            async with planning as planned:  # no further, or an interrupt would cost the worktree
                setup, manifest = planned.setup, planned.manifest
                opening = setup.open_turn(planned.run, prompt or None, planned.terms, listener)
                await finish_in_thread(lambda: turns.append(held.enter_context(opening)))
            async with setup.open_gate(turns[0], manifest.call_budget_s) as gate:
                gates.append(gate)
                environment = setup.project.environment
                has_quit = await _converse(manifest, prompt, gate, turns[0], terminal, environment)
            if has_quit:
                end = replace(end, status="finished")
        except Exception as error:
            if not turns:
                raise
            end = replace(end, status="failed", error=failure_of(error, turns[0]))
        finally:
            for turn in turns:  # one that has begun must end, even if we were cancelled meanwhile
                await end_turn(turn, gates, end)
                held.close()
                await finish_in_thread(_forget_if_unused, turn)


async def _converse(
    manifest: Manifest,
    prompt: str,
    gate: Gate,
    turn: Turn,
    terminal: Terminal,
    environment: Environment,
) -> bool:
    """Returns whether the program ended by itself. If not, the terminal was closed."""
    prepared = await prepare_launch(manifest, gate, turn, "interface", environment)
    prompts = PromptTurns(turn, gate)
    server, code = BridgeServer(gate, before_call=prompts.before_call), None
    if gate.instructions and turn.state.session and not manifest.rereads_briefing:
        gate.instructions.send_news_with_results()
    elif gate.instructions:
        gate.instructions.note_briefed()
    try:
        async with serve_http(server) as address:
            launch = prepared.launch(await expanded(prompt, gate, turn), address.url)
            async with start_interface(
                prepared.program,
                launch,
                address.token,
                terminal.size,
                prepared.wrap,
                lambda: server.was_listed,
            ) as (program, watcher):
                async with background_tasks() as tasks:
                    tasks.start_soon(prompts.follow, watcher)
                    await terminal.run(program)
                with anyio.move_on_after(_EXIT_S):
                    code = await program.wait()
                await prompts.catch_up()
    except TurnError as error:
        raise with_next_step(error.failure, manifest) from None
    if not prompts.count and prompts.has_seen_calls:
        turn.emit(Notice(text=_UNREAD.format(name=manifest.name)))
    if code:
        raise TurnError("crashed", f"{manifest.name} exited with {code}.")
    if prompts.count and not server.was_listed:
        raise never_connected(manifest)
    return code is not None


def _forget_if_unused(turn: Turn) -> None:
    """A run in which nothing was asked must not become the one that `--continue` takes."""
    ledger, record = turn.ledger, turn.record
    is_used = (
        record.turn > 1 or turn.state.session or turn.prompt or ledger.calls.last_number(record.id)
    )
    if not is_used and record.root == record.checkout:  # a worktree is found through its run
        ledger.runs.forget(record)
