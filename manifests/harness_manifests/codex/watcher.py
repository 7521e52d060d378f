"""Hears of prompts and native calls in Codex's interface, from the log of each thread."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness_manifests.appended_lines import AppendedLines
from harness_manifests.launching import SERVER_NAME
from harness_manifests.manifest import manifests
from harness_manifests.reports import Prompted, Report, tool_breach, usage_report, value_at

_NATIVE_ITEMS = ("CommandExecution", "FileChange", "WebSearch")


class RolloutWatcher:
    """Reads what the logs under a folder gain from now on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._threads = {path: _Thread(path, path.stat().st_size) for path in self._logs()}

    def look(self) -> Iterator[Report]:
        for path in self._logs():
            yield from self._threads.setdefault(path, _Thread(path, 0)).look()

    def _logs(self) -> list[Path]:
        return sorted(self._folder.rglob("*.jsonl"))


class _Thread:
    """The log of one conversation, or of one sub-agent."""

    def __init__(self, path: Path, offset: int) -> None:
        self._start, self._lines = AppendedLines(path), AppendedLines(path, offset)
        self._about: Any = None

    def look(self) -> Iterator[Report]:
        for line in self._lines.read():
            self._about = self._about or next(self._start.read(), {}).get("payload")
            is_persons = value_at(self._about, "thread_source") == "user"
            match line.get("payload"):
                case {"type": "item_completed", "thread_id": str(thread), "item": dict(item)}:
                    yield from _breaches(item)
                    # A fork's log begins with copies from the thread that it came from.
                    if is_persons and thread == value_at(self._about, "id"):
                        yield from _prompts(item, thread)
                case {"type": "token_count", "info": {"total_token_usage": total}} if is_persons:
                    yield from usage_report(
                        inputs=[value_at(total, "input_tokens")],
                        cached=value_at(total, "cached_input_tokens"),
                        outputs=[value_at(total, "output_tokens")],
                        cumulative=True,
                    )


def _prompts(item: dict[str, Any], thread: str) -> Iterator[Prompted]:
    match item:
        case {"type": "UserMessage", "content": list(parts)}:
            texts = (value_at(part, "text") for part in parts)
            yield Prompted("\n".join(text for text in texts if isinstance(text, str)), thread)


def _breaches(item: dict[str, Any]) -> Iterator[Report]:
    match item:
        case {"type": "CommandExecution", "source": "user_shell"}:
            pass  # the person's own `!command`
        case {"type": str(kind)} if kind in _NATIVE_ITEMS:
            yield tool_breach(kind)
        case {"type": "McpToolCall", "server": server, "tool": tool}:
            if server != SERVER_NAME and tool not in manifests()["codex"].harmless_tools:
                yield tool_breach(f"{tool} of the server {server}")
