"""The tools that speak to the run itself: `user_ask` and `run_finish`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import Field

from harness_bridge.approvals.desk import Desk
from harness_bridge.errors import BridgeError
from harness_bridge.extensions.json_schema import JsonSchema
from harness_tools.errors import ToolError
from harness_tools.results import Result
from harness_tools.tool import Arguments, Call, Context, Tool

_SHARED = ("$defs", "definitions")


class AskArguments(Arguments):
    question: str = Field(min_length=1, max_length=4_000)
    choices: list[str] = Field(default_factory=list, max_length=9)
    """At most 9 answers to suggest."""


class Ask(Call):
    actions = ()

    def __init__(self, desk: Desk, arguments: AskArguments, context: Context) -> None:
        self._desk, self._arguments, self._context = desk, arguments, context

    async def apply(self) -> Result:
        question, choices = self._arguments.question, tuple(self._arguments.choices)
        answer = await self._desk.question(self._context, question, choices)
        if not answer.approved:
            advice = answer.text or "Use your own judgement."
            raise ToolError("denied", f"The user would not answer. {advice}")
        return Result(f"The user answers: {answer.text or 'yes'}")


def user_ask(desk: Desk) -> Tool[AskArguments]:
    description = "Ask the user something that you cannot find out yourself."
    return Tool("user_ask", description, AskArguments, partial(Ask, desk), ())


class FinishArguments(Arguments):
    output: Any


def _below_output(node: Any) -> Any:
    """A schema whose references to its own parts hold when it is the argument `output`."""
    if isinstance(node, list):
        return [_below_output(child) for child in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _below_output(child) for key, child in node.items()}
    if isinstance(reference := node.get("$ref"), str):
        top, *way = reference.split("/")
        if top == "#" and not (way and way[0] in _SHARED):
            moved["$ref"] = "/".join(["#/properties/output", *way])
    return moved


class Output:
    """Collects a turn's structured output through a tool, which works on every harness."""

    INSTRUCTION = "When you are done, call the tool run_finish with the result as `output`."

    def __init__(self, schema: Mapping[str, Any]) -> None:
        try:
            self._schema = JsonSchema(schema)
            self._schema.check_references()
        except ValueError as error:
            raise BridgeError(f"The output schema is not valid: {error}") from None
        self.given = False
        self.value: Any = None
        # References begin at the top, so what they point to moves there.
        schema = _below_output(dict(schema))
        shared = {key: schema[key] for key in _SHARED if key in schema}
        own = {key: schema[key] for key in schema if key not in (*shared, "$schema", "$id")}
        self.tool = Tool(
            "run_finish",
            "Hand in the result of your task. Call it last. If it is refused, mend it and repeat.",
            FinishArguments,
            partial(Finish, self),
            (),
            {"type": "object", "properties": {"output": own}, "required": ["output"], **shared},
        )

    def accept(self, value: Any) -> None:
        self._schema.require(value, "output")
        self.given, self.value = True, value


class Finish(Call):
    actions = ()

    def __init__(self, output: Output, arguments: FinishArguments, context: Context) -> None:
        self._output, self._value = output, arguments.output

    async def apply(self) -> Result:
        self._output.accept(self._value)
        return Result("The result is accepted. End your turn now.")
