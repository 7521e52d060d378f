"""What a harness that starts in an empty folder has to be told."""

import json
import os
from collections.abc import Sequence

from harness_bridge.gate import Gate
from harness_manifests import SERVER_NAME
from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.results import valid_unicode

_MAX_RULES_BYTES = 64 * 1024


async def briefing(gate: Gate, rules_files: Sequence[str], memory: str) -> str:
    """Where the workspace is, and the first of the project's `rules_files` that exists."""
    sections = [
        f"The workspace is {gate.workspace.root}. Your own working directory is an empty folder "
        f"that has nothing to do with it. You reach the workspace only through the `{SERVER_NAME}` "
        "tools, with paths relative to its root. Whatever you were told about a shell, a sandbox "
        "or approvals does not apply to them: call the tool, and its policy decides or asks the "
        "user. When a call fails, its error says what to do next."
    ]
    for name in rules_files:
        if os.path.lexists(gate.workspace.root / name):  # it may be where a secret's link leads
            await gate.checker.refresh([Category.READ])
        if rules := _read(gate, name):
            sections.append(f"The project's instructions, from {name}:\n\n{rules}")
            break
    return valid_unicode("\n\n".join(filter(None, [*sections, memory])))


def _read(gate: Gate, name: str) -> str | None:
    """A file of instructions, unless it is missing, or a link to a secret or out of the root."""
    may_read = gate.checker.reader("fs_read")
    try:
        path = gate.workspace.resolve(name).path
        if not (may_read(name) and may_read(path)):
            return None
        with gate.workspace.open(path) as file:
            data = file.read(_MAX_RULES_BYTES)
            text = data.decode(json.detect_encoding(data), "replace")
            return text + ("\n[Cut here. Read the rest with fs_read.]" if file.read(1) else "")
    except ToolError:
        return None
