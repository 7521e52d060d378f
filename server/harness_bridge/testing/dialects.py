"""The wire formats: how each lists tools and their results, and how it streams a reply."""

import json
import secrets
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from harness_bridge.testing.steps import Call, NativeCall, Part, Say
from harness_manifests import SERVER_NAME

Json = dict[str, Any]

_INPUT_TOKENS, _OUTPUT_TOKENS = 100, 20
_NAMESPACE = f"mcp__{SERVER_NAME}"
BRIDGE_PREFIXES = (f"{_NAMESPACE}__", f"{SERVER_NAME}_")


class Dialect(Protocol):
    """One model API's format for requests and streamed replies."""

    def tools(self, body: Json) -> list[str]:
        """The names of the tools that the request offers."""

    def results(self, body: Json) -> list[str]:
        """Every tool result in the conversation so far."""

    def reply(self, parts: Sequence[Part], body: Json) -> Iterator[Json | str]:
        """The events of the stream. Text is sent as it is."""


class MessagesDialect:
    """Anthropic Messages."""

    def tools(self, body: Json) -> list[str]:
        return [tool["name"] for tool in body.get("tools", ())]

    def results(self, body: Json) -> list[str]:
        return [
            _text(block.get("content", ""))
            for message in body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    def reply(self, parts: Sequence[Part], body: Json) -> Iterator[Json]:
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": body["model"]}
        usage = {"input_tokens": _INPUT_TOKENS, "output_tokens": 1}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        for index, part in enumerate(parts):
            block: Json
            if isinstance(part, Say):
                block, delta = (
                    {"type": "text", "text": ""},
                    {"type": "text_delta", "text": part.text},
                )
            else:
                name = _flat_name(part, self.tools(body))
                block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(part.arguments)}
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = "end_turn" if all(isinstance(part, Say) for part in parts) else "tool_use"
        usage = {"output_tokens": _OUTPUT_TOKENS}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
        yield {"type": "message_stop"}


class ResponsesDialect:
    """OpenAI Responses. A tool inside a namespace is reported as `namespace__tool`."""

    def tools(self, body: Json) -> list[str]:
        # Newer models get their tools in an input item, not in the request's own field.
        offered = [tool for item in [body, *body["input"]] for tool in item.get("tools") or ()]
        return list(dict.fromkeys(self._names(offered, "")))

    def _names(self, tools: list[Json], prefix: str) -> Iterator[str]:
        for tool in tools:
            if tool["type"] == "namespace":
                inner = "" if tool["name"] == "functions" else f"{tool['name']}__"
                yield from self._names(tool["tools"], prefix + inner)
            else:
                yield prefix + (tool.get("name") or tool["type"])

    def results(self, body: Json) -> list[str]:
        outputs = (item for item in body["input"] if item.get("type", "").endswith("call_output"))
        return [_text(item["output"]) for item in outputs]

    def reply(self, parts: Sequence[Part], body: Json) -> Iterator[Json]:
        response = {"id": _id("resp")}
        yield {"type": "response.created", "response": response}
        for part in parts:
            yield {"type": "response.output_item.done", "item": self._item(part, body)}
        usage = {"input_tokens": _INPUT_TOKENS, "output_tokens": _OUTPUT_TOKENS}
        usage["total_tokens"] = _INPUT_TOKENS + _OUTPUT_TOKENS
        yield {"type": "response.completed", "response": {**response, "usage": usage}}

    def _item(self, part: Part, body: Json) -> Json:
        if isinstance(part, Say):
            content = [{"type": "output_text", "text": part.text}]
            return {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
        call = {"call_id": _id("call"), "name": part.tool}
        if isinstance(part.arguments, str):
            return call | {"type": "custom_tool_call", "input": part.arguments}
        if isinstance(part, Call):
            call["namespace"] = _NAMESPACE
        elif "__" in part.tool and part.tool in self.tools(body):
            call["namespace"], call["name"] = part.tool.rsplit("__", 1)
        return call | {"type": "function_call", "arguments": json.dumps(part.arguments)}


class ChatCompletionsDialect:
    """OpenAI Chat Completions, which most custom and local providers speak."""

    def tools(self, body: Json) -> list[str]:
        return [tool["function"]["name"] for tool in body.get("tools", ())]

    def results(self, body: Json) -> list[str]:
        return [_text(said["content"]) for said in body["messages"] if said["role"] == "tool"]

    def reply(self, parts: Sequence[Part], body: Json) -> Iterator[Json | str]:
        chunk = {"id": _id("chat"), "object": "chat.completion.chunk", "model": body["model"]}
        calls = [part for part in parts if not isinstance(part, Say)]
        text = "".join(part.text for part in parts if isinstance(part, Say))
        yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]}
        for index, part in enumerate(calls):
            name, arguments = _flat_name(part, self.tools(body)), json.dumps(part.arguments)
            call = {"index": index, "id": _id("call"), "type": "function"}
            call["function"] = {"name": name, "arguments": arguments}
            yield chunk | {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}
        end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": _INPUT_TOKENS, "completion_tokens": _OUTPUT_TOKENS}
        yield chunk | {"choices": [end], "usage": usage}
        yield "[DONE]"


DIALECTS: dict[str, Dialect] = {
    "/messages": MessagesDialect(),
    "/responses": ResponsesDialect(),
    "/chat/completions": ChatCompletionsDialect(),
}
"""Each dialect, by the end of its request path."""


def _flat_name(call: Call | NativeCall, offered: list[str]) -> str:
    if isinstance(call, NativeCall):
        return call.tool
    in_use = (p for p in BRIDGE_PREFIXES if any(name.startswith(p) for name in offered))
    return next(in_use, BRIDGE_PREFIXES[0]) + call.tool


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", f"[{block['type']}]") for block in content)


def _id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"
