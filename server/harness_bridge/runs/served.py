"""A run whose client somebody else starts."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from harness_bridge.events import Failure, RunFinished
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import EventListener
from harness_bridge.ledger.state import RunState, Terms
from harness_bridge.runs.ending import end_turn
from harness_bridge.runs.setup import NewRun, RunSetup
from harness_tools.process.threads import finish_in_thread
from harness_tools.workspace.removal import remove_tree


@asynccontextmanager
async def served_run(
    setup: RunSetup, budget_s: float, listener: EventListener
) -> AsyncIterator[tuple[str, Gate]]:
    """A new run of one turn, which lasts as long as the block. Gives its id and its gate."""
    new = NewRun(None, RunState(checkout=str(setup.project.workspace.root)))
    opening, turns = setup.open_turn(new, None, Terms(), listener), []
    gates, end = [], RunFinished(status="finished")
    with ExitStack() as held:
        try:
            await finish_in_thread(lambda: turns.append(held.enter_context(opening)))
            async with setup.open_gate(turns[0], budget_s) as gate:
                gates.append(gate)
                yield turns[0].record.id, gate
        except Exception as error:
            end = RunFinished(status="failed", error=Failure("internal", type(error).__name__))
            raise
        finally:
            for turn in turns:  # one that has begun must end, even if we were cancelled meanwhile
                try:  # no later turn can want it
                    await finish_in_thread(remove_tree, turn.ledger.runs.tmp_folder(turn.record.id))
                finally:
                    await end_turn(turn, gates, end)
