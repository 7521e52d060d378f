"""An upstream MCP server with resources and prompts, and no tools."""

import base64
import os

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import Server

from harness_bridge.mcp.stdio import serve_stdio

LOGO = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


async def list_resources(context, params):
    if params and params.cursor:
        logo = types.Resource(uri="book://logo", name="Logo", mime_type="image/png")
        return types.ListResourcesResult(resources=[logo])
    style = types.Resource(uri="book://style", name="Style", description="How we write.")
    return types.ListResourcesResult(resources=[style], next_cursor="more")


async def read_resource(context, params):
    uri, key = params.uri, os.environ.get("KEY", "")
    blobs = {
        "book://logo": LOGO,
        "book://saved": base64.b64encode(f"Key {key}\r\n".encode("utf-16")).decode(),
        "book://archive": base64.b64encode(b"PK\3\4\0\0\xff").decode(),
        "book://broken": "a",
    }
    if uri == "book://style":
        part = types.TextResourceContents(uri=uri, text=f"Headings are teal. Key {key}")
    elif uri in blobs:
        part = types.BlobResourceContents(uri=uri, blob=blobs[uri])
    else:
        raise MCPError(types.INVALID_PARAMS, f"No {uri} for {key}.")
    return types.ReadResourceResult(contents=[part])


async def list_prompts(context, params):
    arguments = [
        types.PromptArgument(name="page", required=True),
        types.PromptArgument(name="tone"),
    ]
    return types.ListPromptsResult(prompts=[types.Prompt(name="review", arguments=arguments)])


async def get_prompt(context, params):
    rules = types.TextResourceContents(uri="book://rules", text="No jargon.")
    parts = [
        types.TextContent(text=f"Review {params.arguments['page']}."),
        types.EmbeddedResource(resource=rules),
        types.ImageContent(data=LOGO, mime_type="image/png"),
    ]
    return types.GetPromptResult(
        messages=[types.PromptMessage(role="user", content=part) for part in parts]
    )


if __name__ == "__main__":
    server = Server(
        "handbook",
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )
    anyio.run(serve_stdio, server)
