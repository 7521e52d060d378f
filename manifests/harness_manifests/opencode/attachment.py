"""Adds the bridge to a project's OpenCode file.

`opencode mcp add` writes only the file for all projects, sets no timeout and has no inverse.
"""

from pathlib import Path

from harness_manifests import jsonc
from harness_manifests.attaching import (
    AttachStep,
    AttachTarget,
    EditFile,
    ServerCommand,
    server_entry,
)
from harness_manifests.launching import CALL_TIMEOUT_S, SERVER_NAME

# The default agent. Its rules outrank the general ones, whatever their order.
_AGENT = "build"
_TOOLS = f"{SERVER_NAME}_*"


def attach(project: AttachTarget, server: ServerCommand) -> list[AttachStep]:
    entry = {
        "type": "local",
        "command": [server.command, *server.args],
        "environment": server.env,
        "timeout": CALL_TIMEOUT_S * 1000,
    }
    path = _config_file(project)
    return [server_entry(path, "mcp", entry), _permission(path, "allow")]


def detach(project: AttachTarget) -> list[AttachStep]:
    path = _config_file(project)
    return [server_entry(path, "mcp", None), _permission(path, None)]


def _permission(path: Path, verdict: str | None) -> EditFile:
    keys = ["agent", _AGENT, "permission", _TOOLS]
    return EditFile(path, lambda text: jsonc.put(text, keys, verdict))


def _config_file(project: AttachTarget) -> Path:
    commented = project.root / "opencode.jsonc"
    return commented if commented.exists() else project.root / "opencode.json"
