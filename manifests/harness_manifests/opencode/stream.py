"""Reads the output of `opencode run --format json`."""

from collections.abc import Iterator
from typing import Any

from harness_manifests.launching import SERVER_NAME
from harness_manifests.reports import (
    Failed,
    Finished,
    Report,
    Said,
    Session,
    StillWorking,
    Used,
    api_failure,
    tool_breach,
    usage_report,
    value_at,
)


class StreamParser:
    """Turns the events of one turn of OpenCode into reports."""

    def __init__(self) -> None:
        self._last_text = ""
        self._error: str | None = None

    def feed(self, event: dict[str, Any]) -> Iterator[Report]:
        match event:
            case {"type": "step_start", "sessionID": str(session)}:
                yield Session(session)
                yield StillWorking()
            case {"type": "text", "part": {"text": str(text)}} if text:
                self._last_text = text
                yield Said(text)
            case {"type": "reasoning", "part": {"text": str(text)}} if text:
                yield Said(text, thinking=True)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": dict(state)}}:
                if not (tool.startswith(f"{SERVER_NAME}_") or _was_refused(tool, state)):
                    yield tool_breach(tool)
            case {"type": "step_finish", "part": dict(step)}:
                yield from _usage(step)
                if step["reason"] != "tool-calls":
                    yield Finished(self._last_text)
            case {"type": "error", "error": dict(error)}:
                yield from self._failure(error["name"], error.get("data", {}))

    def explain(self, stderr: str) -> Iterator[Report]:
        if "ProviderModelNotFoundError" in stderr:
            yield Failed("not_signed_in", "It has no login for that provider, or no such model.")
        elif self._error:
            yield Failed("harness_failed", f"{self._error} {stderr.strip()[-500:]}".strip())

    def _failure(self, name: str, data: dict[str, Any]) -> Iterator[Report]:
        message = str(data.get("message", name))
        if name == "ProviderAuthError":
            yield Failed("not_signed_in", message)
        elif name == "APIError":
            yield api_failure(message, data.get("statusCode"))
        else:  # the event is vague, and the log that follows it says more
            self._error = message
            yield StillWorking()


def _was_refused(tool: str, state: dict[str, Any]) -> bool:
    """Whether OpenCode refused the call. A tool that ran and failed does not count."""
    return tool == "invalid" or "unavailable tool" in str(state.get("error", ""))


def _usage(step: dict[str, Any]) -> Iterator[Used]:
    tokens = step.get("tokens")
    cached = value_at(tokens, "cache", "read")
    return usage_report(
        inputs=[value_at(tokens, "input"), cached, value_at(tokens, "cache", "write")],
        cached=cached,
        outputs=[value_at(tokens, "output"), value_at(tokens, "reasoning")],
        costs=[step.get("cost") or None],  # it says 0 for a model whose prices it does not know
    )
