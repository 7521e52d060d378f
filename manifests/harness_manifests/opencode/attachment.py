"""Adds the bridge to one of a project's OpenCode files that git does not track.

`opencode mcp add` writes only the file for all projects, sets no timeout and has no inverse.
"""

from functools import partial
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

# OpenCode merges all of these.
_FILES = ("opencode.jsonc", "opencode.json", ".opencode/opencode.jsonc", ".opencode/opencode.json")
# `build` is the default agent. Its rules outrank the general ones, whatever their order.
_PERMISSION = ["agent", "build", "permission", f"{SERVER_NAME}_*"]


def attach(project: AttachTarget, server: ServerCommand) -> list[AttachStep]:
    entry = {
        "type": "local",
        "command": [server.command, *server.args],
        "environment": server.env,
        "timeout": CALL_TIMEOUT_S * 1000,
    }
    path = _config_file(project)
    return [
        *(step for step in detach(project) if step.path != path),
        server_entry(path, "mcp", entry),
        EditFile(path, lambda text: jsonc.put(text, _PERMISSION, "allow")),
    ]


def detach(project: AttachTarget) -> list[EditFile]:
    paths = [project.root / name for name in _FILES]
    return [EditFile(p, partial(_without_bridge, project, p)) for p in paths if p.exists()]


def _without_bridge(project: AttachTarget, path: Path, text: str) -> str:
    rest = server_entry(path, "mcp", None).change(text)
    if rest == text:
        return text
    rest = jsonc.put(rest, _PERMISSION, None)
    # OpenCode adds `$schema` to each file that it reads, which would keep ours from going.
    return rest if project.is_tracked(path) or jsonc.put(rest, ["$schema"], None) else ""


def _config_file(project: AttachTarget) -> Path:
    paths = [project.root / name for name in _FILES]
    private = [path for path in paths if not project.is_tracked(path)] or paths
    plain = [path for path in private if path == project.root / "opencode.json"]
    return next(iter([path for path in private if path.exists()] or plain or private))
