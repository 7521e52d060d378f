"""Adds the bridge to a project's OpenCode file.

`opencode mcp add` writes only the file for all projects, sets no timeout and has no inverse.
"""

from pathlib import Path

from harness_manifests import jsonc
from harness_manifests.attaching import Edit, Project, Server, Step, server_entry
from harness_manifests.launching import CALL_TIMEOUT_S, SERVER_NAME

# The default agent. Its rules outrank the general ones, whatever their order.
_AGENT = "build"
_TOOLS = f"{SERVER_NAME}_*"


def attach(project: Project, server: Server) -> list[Step]:
    entry = {
        "type": "local",
        "command": [server.command, *server.args],
        "environment": server.env,
        "timeout": CALL_TIMEOUT_S * 1000,
    }
    path = _config_file(project)
    return [server_entry(path, "mcp", entry), _permission(path, "allow")]


def detach(project: Project) -> list[Step]:
    path = _config_file(project)
    return [server_entry(path, "mcp", None), _permission(path, None)]


def _permission(path: Path, verdict: str | None) -> Edit:
    keys = ["agent", _AGENT, "permission", _TOOLS]
    return Edit(path, lambda text: jsonc.put(text, keys, verdict))


def _config_file(project: Project) -> Path:
    commented = project.root / "opencode.jsonc"
    return commented if commented.exists() else project.root / "opencode.json"
