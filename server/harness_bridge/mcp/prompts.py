"""Serves the project's slash commands as MCP prompts."""

import mcp_types as types
from mcp.shared.exceptions import MCPError

from harness_bridge.gate import Gate
from harness_bridge.gate.slash_commands import expand_command, list_commands
from harness_tools.errors import ToolError
from harness_tools.results import valid_unicode

_ARGUMENT = "arguments"


async def list_prompts(gate: Gate) -> types.ListPromptsResult:
    try:
        commands = await list_commands(gate)
    except ToolError as error:
        raise MCPError(types.INTERNAL_ERROR, valid_unicode(error.message)) from None
    prompts = [
        types.Prompt(
            name=name,
            description=command.description,
            arguments=[
                types.PromptArgument(
                    name=_ARGUMENT, description=command.argument_hint or None, required=False
                )
            ],
        )
        for name, command in commands.items()
    ]
    return types.ListPromptsResult(prompts=prompts)


async def get_prompt(gate: Gate, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    given = params.arguments or {}
    if given.keys() - {_ARGUMENT}:
        raise MCPError(types.INVALID_PARAMS, f"A prompt takes one argument, named {_ARGUMENT}.")
    try:
        text = await expand_command(gate, params.name, given.get(_ARGUMENT, ""))
    except ToolError as error:
        raise MCPError(types.INVALID_PARAMS, valid_unicode(error.message)) from None
    if text is None:
        advice = f"There is no prompt {params.name[:100]!r}. prompts/list names them."
        raise MCPError(types.INVALID_PARAMS, advice)
    content = types.TextContent(text=valid_unicode(text))
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])
