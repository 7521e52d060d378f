"""The calls that a running command causes, and the questions that they raise."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import anyio

from harness_bridge.base.requests import Answer, Answering, Approver, Request
from harness_policy import Action
from harness_tools.errors import ToolError
from harness_tools.results import Result
from harness_tools.tool import Tool

MAX_QUESTIONS = 20

_Subject = frozenset[Action]


@dataclass
class _Question:
    request: Request
    with_client: Literal["due", "open", "over"] = "due"
    dialog: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class CommandCalls:
    """One command's way to the gate. Each thing is asked once, however often the command tries."""

    def __init__(
        self,
        make: Callable[[Tool[Any], Mapping[str, Any], "CommandCalls"], Awaitable[Result]],
        answering: Answering,
    ) -> None:
        self._make, self._answering = make, answering
        self._asking: dict[_Subject, anyio.Lock] = {}
        self._answers: dict[_Subject, Answer] = {}
        self._questions: dict[_Subject, _Question] = {}
        self._asked = anyio.Event()

    async def make(self, tool: Tool[Any], arguments: Mapping[str, Any]) -> Result:
        return await self._make(tool, arguments, self)

    @property
    def unanswered(self) -> Mapping[str, str]:
        return {q.request.id: q.request.summary for q in self._questions.values()}

    @property
    def wants_client(self) -> bool:
        return any(question.with_client != "over" for question in self._questions.values())

    async def answer(
        self, actions: Collection[Action], ask: Callable[[Approver], Awaitable[Answer]]
    ) -> Answer:
        """The answer that these actions have had, or else the one that `ask` gets."""
        subject = frozenset(actions)
        if subject not in self._asking and len(self._asking) >= MAX_QUESTIONS:
            raise ToolError(
                "denied",
                f"One command may raise {MAX_QUESTIONS} questions, and this one has. "
                "Ask the user for a rule that covers its hosts.",
            )
        async with self._asking.setdefault(subject, anyio.Lock()):
            if subject not in self._answers:
                self._answers[subject] = await ask(lambda request: self._hold(subject, request))
                self._questions.pop(subject, None)
        return self._answers[subject]

    async def relay(self, put: Callable[[Request], Awaitable[None]]) -> None:
        """Hand each question to `put`, one at a time, until cancelled."""
        while True:
            question = next((q for q in self._questions.values() if q.with_client == "due"), None)
            if question is None:
                await self._asked.wait()
                continue
            question.with_client, question.dialog = "open", anyio.CancelScope()
            try:
                with question.dialog:
                    await put(question.request)
            except anyio.get_cancelled_exc_class():
                if question.with_client == "open":  # the next call that waits asks again
                    question.with_client = "due"
                raise
            finally:
                if question.with_client == "open":
                    question.with_client = "over"

    async def _hold(self, subject: _Subject, request: Request) -> Answer | None:
        """As an approver: keep a request open for the calls that wait for the command."""
        question = self._questions[subject] = _Question(request)
        self._asked.set()
        self._asked = anyio.Event()
        try:
            answer = await self._answering(request) if callable(self._answering) else None
            if answer is None:
                await anyio.sleep_forever()
            return answer
        finally:
            question.with_client = "over"
            question.dialog.cancel()
