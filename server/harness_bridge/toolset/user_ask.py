"""user_ask: the model asks the user a question."""

from pydantic import Field

from harness_tools.results import Result
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class AskArguments(Arguments):
    """The arguments of user_ask."""

    question: str = Field(min_length=1, max_length=4_000)
    choices: list[str] = Field(default_factory=list, max_length=9)
    """Answers to suggest."""


class AskUser(ToolCall):
    """Waits for the user's reply to a question."""

    actions = ()

    def __init__(self, arguments: AskArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context

    async def apply(self) -> Result:
        assert self._context.ask is not None
        reply = await self._context.ask(self._arguments.question, self._arguments.choices)
        return Result(f"The user answers: {reply}")


def user_ask() -> Tool[AskArguments]:
    description = "Ask the user something that you cannot find out yourself."
    return Tool("user_ask", description, AskArguments, AskUser, ())
