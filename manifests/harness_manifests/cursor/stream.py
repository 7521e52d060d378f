"""Reads the stream-json output of `cursor-agent`."""

import re
from collections.abc import Iterator
from typing import Any

from harness_manifests.launching import SERVER_NAME
from harness_manifests.reports import (
    Failed,
    Finished,
    Report,
    Said,
    Session,
    api_failure,
    tool_breach,
    usage_report,
    value_at,
)

_REFUSALS = {"rejected", "permissionDenied"}
_SCHEMA_LOOKUP = "getMcpTools"
# A permission rule covers these, so their result tells whether they ran. No rule covers the rest.
_DENIABLE = ("shell", "read", "edit", "write", "delete", "mcp")


class StreamParser:
    """Turns the events of one turn of `cursor-agent` into reports."""

    def __init__(self) -> None:
        self._segment = self._last_segment = self._thought = ""
        self._open_calls: dict[str, str] = {}

    def feed(self, event: dict[str, Any]) -> Iterator[Report]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                yield Session(session)
            case {"type": "thinking", "subtype": "delta", "text": str(text)}:
                self._thought += text
            case {"type": "thinking", "subtype": "completed"} if self._thought:
                yield Said(self._thought, thinking=True)
                self._thought = ""
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                yield from self._say("".join(block.get("text", "") for block in blocks))
            case {"type": "tool_call", "tool_call": dict(call)}:
                self._segment = ""
                yield from self._check_call(event["call_id"], call)
            case {"type": "result"}:
                yield from self._result(event)
            case {"type": "error"} | {"type": "system", "subtype": "error"}:
                yield _failure(str(event.get("message") or event.get("error") or event))

    def explain(self, stderr: str) -> Iterator[Report]:
        yield from map(tool_breach, self._open_calls.values())
        if (failure := _failure(stderr.strip())).code != "harness_failed":
            yield failure

    def _say(self, text: str) -> Iterator[Report]:
        """Report new text. Cursor may repeat all it said since the last call, as one piece."""
        if text and text == self._segment:
            self._last_segment, self._segment = text, ""
        elif text:
            self._segment += text
            self._last_segment = text
            yield Said(text)

    def _check_call(self, call_id: str, call: dict[str, Any]) -> Iterator[Report]:
        key = next((key for key in call if key.endswith("ToolCall")), None)
        if key is None:
            yield tool_breach("a tool of an unknown kind")
            return
        kind, result = key.removesuffix("ToolCall"), call[key].get("result")
        arguments = call[key].get("args", {})
        server = arguments.get("serverIdentifier") or arguments.get("providerIdentifier")
        if kind == _SCHEMA_LOOKUP:
            return
        refused = result is not None and not _REFUSALS.isdisjoint(result)
        started_as = self._open_calls.pop(call_id, None)  # an end may come without the arguments
        if kind == "mcp" and (server == SERVER_NAME or not (server or started_as)):
            if refused:
                yield Failed("not_connected", "Cursor refused a call to the bridge.")
            return
        tool = started_as or (f"the server {server}" if kind == "mcp" else kind)
        if result is None and kind in _DENIABLE:
            self._open_calls[call_id] = tool
        elif not refused:
            yield tool_breach(tool)

    def _result(self, event: dict[str, Any]) -> Iterator[Report]:
        yield from map(tool_breach, self._open_calls.values())
        inputs = ("inputTokens", "cacheWriteTokens", "cacheReadTokens")
        yield from usage_report(
            inputs=[value_at(event, "usage", name) for name in inputs],
            cached=value_at(event, "usage", "cacheReadTokens"),
            outputs=[value_at(event, "usage", "outputTokens")],
        )
        if event.get("is_error") or event.get("subtype") != "success":
            yield _failure(str(event.get("result") or event.get("error") or event.get("subtype")))
        else:  # `result` glues all segments together, and the answer is the last
            yield Finished(self._last_segment or event.get("result", ""))


def _failure(message: str) -> Failed:
    if "Authentication required" in message:
        return Failed("not_signed_in", message)
    if re.search(r"API key is invalid|invalid API key", message, re.IGNORECASE):
        return Failed("key_rejected", message)
    if re.search(r"(rate|usage) limit", message, re.IGNORECASE):
        return Failed("rate_limited", message)
    return api_failure(message)
