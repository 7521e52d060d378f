"""The calls that running commands cause, and the questions that they raise."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import anyio

from harness_bridge.base.requests import Answer, Answering, Approver, Request
from harness_policy import Action
from harness_tools.errors import ToolError
from harness_tools.process.tasks import background_tasks
from harness_tools.results import Result
from harness_tools.tool import OpenRequest, Tool

MAX_QUESTIONS = 20
_LOOK_FOR_GRANT_S = 0.25

_Subject = frozenset[Action]


@dataclass(eq=False)
class _Question:
    request: Request
    with_client: Literal["not yet", "due", "open", "over"] = "not yet"
    dialog: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class WaitingQuestions:
    """The questions for which a turn's commands are waiting.

    A client can be asked only during a call. So any call that waits for a command passes them all
    on: the page that one command fetches may wait for what another, its server, has asked.
    """

    def __init__(self, answering: Answering) -> None:
        self._answering, self._questions = answering, list[_Question]()
        self._became_due = anyio.Event()
        self.delivered: set[str] = set()
        """The ids of the requests that a client has answered."""

    @property
    def requests(self) -> list[Request]:
        return [question.request for question in self._questions]

    @property
    def want_client(self) -> bool:
        return any(question.with_client in ("due", "open") for question in self._questions)

    async def hold(self, request: Request, is_granted: Callable[[], bool]) -> Answer:
        """As an approver: ask the run's own, else a client. Another's grant ends the wait too."""
        question, answers, answered = _Question(request), list[Answer](), anyio.Event()

        async def consult() -> None:
            answer = await self._answering(request) if callable(self._answering) else None
            if answer is None:
                question.with_client = "due"
                self._became_due.set()
                self._became_due = anyio.Event()
            else:
                answers.append(answer)
                answered.set()

        self._questions.append(question)
        try:
            async with background_tasks() as tasks:
                tasks.start_soon(consult)
                while not (answers or is_granted()):
                    with anyio.move_on_after(_LOOK_FOR_GRANT_S):
                        await answered.wait()
            return answers[0] if answers else Answer.allow(by="grant")
        finally:
            self._questions.remove(question)
            question.dialog.cancel()

    async def relay(self, put: Callable[[Request], Awaitable[None]]) -> None:
        """Hand each question to `put`, one at a time, until cancelled."""
        while True:
            question = next((q for q in self._questions if q.with_client == "due"), None)
            if question is None:
                await self._became_due.wait()
                continue
            question.with_client, question.dialog = "open", anyio.CancelScope()
            try:
                with question.dialog:
                    await put(question.request)
            except anyio.get_cancelled_exc_class():
                question.with_client = "due"  # the next call that waits asks again
                raise
            finally:
                if question.with_client == "open":
                    question.with_client = "over"


class CommandCalls:
    """One command's way to the gate. Each thing is asked once, however often the command tries."""

    def __init__(
        self,
        make: Callable[[Tool[Any], Mapping[str, Any], "CommandCalls"], Awaitable[Result]],
        waiting: WaitingQuestions,
    ) -> None:
        self._make, self._waiting = make, waiting
        self._asking: dict[_Subject, anyio.Lock] = {}
        self._answers: dict[_Subject, Answer] = {}
        self._unanswered: dict[_Subject, Request] = {}

    async def make(self, tool: Tool[Any], arguments: Mapping[str, Any]) -> Result:
        return await self._make(tool, arguments, self)

    @property
    def is_asking(self) -> bool:
        return bool(self._unanswered)

    @property
    def wants_client(self) -> bool:
        return self._waiting.want_client

    def open_requests(self) -> Sequence[OpenRequest]:
        waiting, delivered = self._waiting.requests, self._waiting.delivered
        given_up = [request for request in self._unanswered.values() if request not in waiting]
        return [
            *(
                OpenRequest(r.id, r.summary, "late" if r.id in delivered else "given up")
                for r in given_up
            ),
            *(OpenRequest(r.id, r.summary, "waiting") for r in waiting if r.id not in delivered),
        ]

    async def answer(
        self,
        actions: Collection[Action],
        ask: Callable[[Approver], Awaitable[Answer]],
        is_granted: Callable[[], bool],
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
            if subject in self._answers:
                return self._answers[subject]
            if is_granted():
                return Answer.allow(by="grant")
            answer = await ask(partial(self._hold, subject, is_granted))
            self._unanswered.pop(subject, None)
            if not is_granted():  # a grant is not copied, so that revoking it holds at once
                self._answers[subject] = answer
            return answer

    async def _hold(
        self, subject: _Subject, is_granted: Callable[[], bool], request: Request
    ) -> Answer:
        self._unanswered[subject] = request
        return await self._waiting.hold(request, is_granted)
