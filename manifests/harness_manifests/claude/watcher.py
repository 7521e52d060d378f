"""Hears of prompts and native calls in Claude Code's interface, through hooks of our own."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness_manifests.appended_lines import AppendedLines
from harness_manifests.launching import SERVER_NAME
from harness_manifests.manifest import manifests
from harness_manifests.reports import Failed, Prompted, Report

_BLOCK_THE_CALL = 2


def hooks(notes: Path, hold: Path) -> dict[str, Any]:
    """Hooks that append their input to `notes`. Claude Code waits for each before it goes on.

    It does not wait for its servers, so a prompt is kept back for as long as `hold` exists.
    """
    wait = f"while [ -e {shlex.quote(str(hold))} ]; do sleep 0.1; done"
    append = f"{{ cat; echo; }} >> {shlex.quote(str(notes))}"
    kept = "|".join(manifests()["claude"].kept_tools("interface"))
    return {
        "UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"{append}; {wait}"}]}],
        "PreToolUse": [
            {
                "matcher": f"^(?!mcp__{SERVER_NAME}__|({kept}|Task)$)",
                "hooks": [{"type": "command", "command": f"{append}; exit {_BLOCK_THE_CALL}"}],
            }
        ],
    }


class HookWatcher:
    """Reads what those hooks have appended."""

    def __init__(self, notes: Path) -> None:
        self._notes = AppendedLines(notes)

    def look(self) -> Iterator[Report]:
        for note in self._notes.read():
            match note:
                case {"hook_event_name": "PreToolUse", "tool_name": tool}:
                    yield Failed("breach", f"The model was also offered {tool}, and called it.")
                # That a sub-agent has finished comes as a prompt too.
                case {"prompt": str(text), "session_id": str(session)}:
                    if not text.startswith("<task-notification>"):
                        yield Prompted(text, session)
