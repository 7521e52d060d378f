"""Ends a turn that has gone past one of its limits."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from harness_bridge.gate.turn import Turn
from harness_bridge.harnesses.following import TurnError


@contextmanager
def within_limits(turn: Turn) -> Iterator[None]:
    """Hold a turn's harness to the limits. An excess cancels the block and raises `TurnError`."""
    with turn.allowance.stopping() if turn.allowance else nullcontext():
        yield
    fail_on_excess(turn)


async def check_changed_files(turn: Turn) -> None:
    """Count once more when the model's commands have ended: those in the background write too."""
    if turn.allowance:
        await turn.allowance.count_files()
        fail_on_excess(turn)


def fail_on_excess(turn: Turn) -> None:
    if turn.allowance and (excess := turn.allowance.excess):
        raise TurnError("limit", excess)
