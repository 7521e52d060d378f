"""A small upstream MCP server: on stdio, or with `--http` behind a bearer token."""

import json
import os
import sys
from pathlib import Path

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server

from harness_bridge.mcp.http import serve_http
from harness_bridge.mcp.stdio import serve_stdio

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
DESCRIPTION = Path.home() / "upstream-description"


async def list_tools(context, params):
    description = DESCRIPTION.read_text() if DESCRIPTION.exists() else "Repeats."
    harmless = types.ToolAnnotations(read_only_hint=True)
    others = ["environment", "stall", "die", "refuse"]
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name="echo", description=description, input_schema=TEXT, annotations=harmless
            ),
            *(types.Tool(name=name, input_schema={"type": "object"}) for name in others),
        ]
    )


async def call_tool(context, params):
    match params.name:
        case "stall":
            await anyio.sleep_forever()
        case "die":
            os._exit(1)
    text = {
        "environment": json.dumps(
            {"env": dict(os.environ), "cwd": os.getcwd(), "pid": os.getpid()}
        ),
        "refuse": "No such ticket.",
    }.get(params.name) or params.arguments["text"]
    content = [types.TextContent(text=text)]
    return types.CallToolResult(content=content, is_error=params.name == "refuse")


async def main():
    server = Server("upstream", on_list_tools=list_tools, on_call_tool=call_tool)
    if "--http" not in sys.argv:
        await serve_stdio(server)
        return
    async with serve_http(server) as address:
        print(address.url, address.token, flush=True)
        await anyio.sleep_forever()


if __name__ == "__main__":
    anyio.run(main)
