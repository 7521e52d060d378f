"""Reads Claude Code's stream-json output."""

from collections.abc import Iterator
from typing import Any

from harness_manifests.launching import SERVER_NAME
from harness_manifests.reports import (
    Failed,
    Finished,
    Report,
    Said,
    Saying,
    Session,
    Used,
    api_failure,
    usage_report,
    value_at,
)

# It would retry for minutes. This many tries allow for a login refresh or a short rate limit.
_TRIES_BY_STATUS = {401: 3, 429: 6}


class StreamParser:
    """Turns the events of one turn of Claude Code into reports."""

    def __init__(self, *, has_subagents: bool = False) -> None:
        # The model knows the tool as Agent, and this stream by its earlier name.
        self._kept = ("Agent", "Task") if has_subagents else ()
        self._unauthenticated = False
        self._replies: dict[str, object] = {}
        """The usage of each reply since the last result. A reply comes as several events."""

    def feed(self, event: dict[str, Any]) -> Iterator[Report]:
        match event:
            case {"type": "assistant", "message": {"id": str(reply), "usage": usage}}:
                self._replies[reply] = usage
            case {"type": "result"}:
                self._replies.clear()
        match event:
            case {"type": "system", "subtype": "init"}:
                yield Session(event["session_id"])
                yield from _check_offer(event, self._kept)
            case {"type": "system", "subtype": "api_retry", "error_status": int(status)}:
                if status in _TRIES_BY_STATUS and event["attempt"] >= _TRIES_BY_STATUS[status]:
                    yield api_failure(f"The model's API keeps answering {status}.", status)
            case {"type": "assistant" | "stream_event", "parent_tool_use_id": str()}:
                pass  # what a child says is for its parent
            case {"type": "stream_event", "event": {"delta": {"type": "text_delta", "text": text}}}:
                yield Saying(text)
            case {"type": "assistant", "error": str(error)}:
                self._unauthenticated = error == "authentication_failed"
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if block["type"] in ("text", "thinking") and block[block["type"]]:
                        yield Said(block[block["type"]], thinking=block["type"] == "thinking")
            case {"type": "result"}:
                yield from _usage(event)
                yield self._outcome(event)

    def unreported_usage(self) -> Iterator[Report]:
        for usage in self._replies.values():
            yield from _usage({"usage": usage})

    def explain(self, stderr: str) -> Iterator[Report]:
        yield from ()

    def _outcome(self, result: dict[str, Any]) -> Report:
        text = result.get("result") or "; ".join(result.get("errors", ()))
        # `subtype` says "success" even when the login failed.
        if not result.get("is_error"):
            return Finished(text)
        if result.get("subtype") == "error_max_budget_usd":
            return Failed("limit", f"{text}.")
        status = result.get("api_error_status")
        if self._unauthenticated and status is None:
            return Failed("not_signed_in", text)
        return api_failure(text, status)


def _check_offer(init: dict[str, Any], kept: tuple[str, ...]) -> Iterator[Failed]:
    """Fail unless the bridge, and only the bridge, is offered. Claude Code itself would go on."""
    servers = {server["name"]: server["status"] for server in init["mcp_servers"]}
    status = servers.pop(SERVER_NAME, "missing")
    ours = f"mcp__{SERVER_NAME}__"
    native = [tool for tool in init["tools"] if not tool.startswith(ours) and tool not in kept]
    if native or servers:
        yield Failed("breach", f"The model was also offered {', '.join([*native, *servers])}.")
    elif status != "connected":
        yield Failed("not_connected", f"The bridge's connection is reported as {status}.")


def _usage(result: dict[str, Any]) -> Iterator[Used]:
    usage = result.get("usage")
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    # After a resume, `total_cost_usd` counts the earlier turns too.
    by_model = result.get("model_usage_since_last_result")
    models = by_model.values() if isinstance(by_model, dict) else ()
    return usage_report(
        inputs=[value_at(usage, name) for name in inputs],
        cached=value_at(usage, "cache_read_input_tokens"),
        outputs=[value_at(usage, "output_tokens")],
        costs=[value_at(model, "costUSD") for model in models],
    )
