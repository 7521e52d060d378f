"""run_finish: the model hands in the structured output of a turn."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import anyio

from harness_bridge.errors import BridgeError
from harness_bridge.toolset.json_schema import JsonSchema
from harness_tools.errors import ToolError
from harness_tools.results import Result
from harness_tools.tool import Arguments, Context, Tool, ToolCall

_SHARED = ("$defs", "definitions")


class FinishArguments(Arguments):
    """The arguments of run_finish."""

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


class OutputCollector:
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
            "Hand in the result of your task. Call it last. If it is refused, fix it and repeat.",
            FinishArguments,
            partial(FinishRun, self),
            (),
            {"type": "object", "properties": {"output": own}, "required": ["output"], **shared},
        )

    def accept(self, value: Any) -> None:
        """Keep the output, or tell the model what is wrong with it."""
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise ToolError("invalid", "output holds NaN or Infinity. Use JSON values.") from None
        self._schema.require(value, "output")
        self.given, self.value = True, value


class FinishRun(ToolCall):
    """Hands the output to its collector."""

    actions = ()

    def __init__(
        self, output: OutputCollector, arguments: FinishArguments, context: Context
    ) -> None:
        self._output, self._value = output, arguments.output

    async def apply(self) -> Result:
        await anyio.to_thread.run_sync(self._output.accept, self._value)
        return Result("The result is accepted. End your turn now.")
