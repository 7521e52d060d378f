"""Reads the JSONL output of `codex exec`."""

from collections.abc import Iterator
from typing import Any

from harness_manifests.reports import Finished, Report, Said, Session, Used, api_failure


class StreamParser:
    def __init__(self) -> None:
        self._last_message = ""

    def feed(self, event: dict[str, Any]) -> Iterator[Report]:
        # Events and items of type `error` are also warnings and retries, so they are passed over.
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                yield Session(thread)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_message = text
                yield Said(text)
            case {"type": "item.completed", "item": {"type": "reasoning", "text": str(text)}}:
                yield Said(text, thinking=True)
            case {"type": "turn.completed", "usage": dict(usage)}:
                yield Used(
                    usage["input_tokens"], usage["cached_input_tokens"], usage["output_tokens"]
                )
                yield Finished(self._last_message)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                yield api_failure(message)
