"""Makes a call go on when the queue answers first, although the client still shows its dialog.

In the modern era a call ends with its form, and the client repeats it only once the dialog is
closed, which a server cannot do. So a task waits in its place, and keeps the result for it.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup

from harness_bridge.base.requests import Answer, Request
from harness_bridge.gate import Caller, Gate
from harness_bridge.ledger.queue import LIFETIME_S
from harness_tools.results import Result

ToolUse = tuple[str, Mapping[str, Any]]
"""A tool's name and arguments, as the client sent them."""


@dataclass(eq=False)
class _StandIn:
    call: ToolUse
    request: Request
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    ended: anyio.Event = field(default_factory=anyio.Event)
    answer: Answer | None = None
    result: Result | None = None
    answered_at: float = 0


class StandIns:
    """The calls whose forms are open."""

    def __init__(self, gate: Gate, tasks: TaskGroup) -> None:
        self._gate, self._tasks, self._open = gate, tasks, list[_StandIn]()

    def start(self, call: ToolUse, request: Request) -> None:
        """Make `call` as soon as somebody else answers its request."""
        if all(other.request.id != request.id for other in self._open):  # an answer serves one call
            self._open.append(stand_in := _StandIn(call, request))
            self._tasks.start_soon(self._stand_in, stand_in)

    async def relieve(
        self, call: ToolUse, *, is_from_dialog: bool
    ) -> tuple[Request, Answer, Result] | None:
        """Take over a call that the client repeats. If it was made meanwhile, this is how."""
        stand_in = next((other for other in self._open if other.call == call), None)
        if stand_in is None:
            return None
        self._open.remove(stand_in)
        try:
            answer = stand_in.answer or self._gate.answer_to(stand_in.request)
            if answer is None:
                return None
            await stand_in.ended.wait()
        finally:
            stand_in.scope.cancel()
        # Much later, and with no dialog behind it, an equal call is a new one.
        is_current = is_from_dialog or time.monotonic() < stand_in.answered_at + LIFETIME_S
        if stand_in.result is None or not is_current:
            return None
        return stand_in.request, answer, stand_in.result

    async def _stand_in(self, stand_in: _StandIn) -> None:
        with stand_in.scope:
            stand_in.answer = await self._gate.wait_for_answer(stand_in.request)
            if stand_in.answer:
                stand_in.answered_at = time.monotonic()
                stand_in.result = await self._gate.call(*stand_in.call, Caller())
            elif stand_in in self._open:
                self._open.remove(stand_in)
        stand_in.ended.set()
