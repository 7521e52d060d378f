"""user_ask: the model asks the user a question."""

from functools import partial

from pydantic import Field

from harness_bridge.gate.approvals import Approvals
from harness_tools.errors import ToolError
from harness_tools.results import Result
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class AskArguments(Arguments):
    question: str = Field(min_length=1, max_length=4_000)
    choices: list[str] = Field(default_factory=list, max_length=9)
    """At most 9 answers to suggest."""


class Ask(ToolCall):
    actions = ()

    def __init__(self, approvals: Approvals, arguments: AskArguments, context: Context) -> None:
        self._approvals, self._arguments, self._context = approvals, arguments, context

    async def apply(self) -> Result:
        question, choices = self._arguments.question, tuple(self._arguments.choices)
        answer = await self._approvals.question(self._context, question, choices)
        if not answer.approved:
            advice = answer.text or "Use your own judgement."
            raise ToolError("denied", f"The user would not answer. {advice}")
        return Result(f"The user answers: {answer.text or 'yes'}")


def user_ask(approvals: Approvals) -> Tool[AskArguments]:
    description = "Ask the user something that you cannot find out yourself."
    return Tool("user_ask", description, AskArguments, partial(Ask, approvals), ())
