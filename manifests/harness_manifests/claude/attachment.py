"""Adds the bridge to Claude Code's local scope: one project, one user."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

from harness_manifests.attaching import (
    AttachStep,
    AttachTarget,
    EditFile,
    InvokeProgram,
    ServerCommand,
    require_ours,
    unless_tracked,
    with_rule,
)
from harness_manifests.launching import CALL_TIMEOUT_S, SERVER_NAME
from harness_manifests.program import user_folder
from harness_manifests.user_files import read_config, table_in

_REMOVE = InvokeProgram(["mcp", "remove", "--scope", "local", SERVER_NAME])


def attach(project: AttachTarget, server: ServerCommand) -> list[AttachStep]:
    entry = {"type": "stdio", **asdict(server), "timeout": CALL_TIMEOUT_S * 1000}
    add = InvokeProgram(["mcp", "add-json", "--scope", "local", SERVER_NAME, json.dumps(entry)])
    present = _existing_entry(project)
    steps = [] if present == entry else [add] if present is None else [_REMOVE, add]
    return [*steps, unless_tracked(project, _permission(project, wanted=True))]


def detach(project: AttachTarget) -> list[AttachStep]:
    revoke = _permission(project, wanted=False)
    return [_REMOVE, revoke] if _existing_entry(project) else [revoke]


def _permission(project: AttachTarget, *, wanted: bool) -> EditFile:
    change = partial(with_rule, rule=f"mcp__{SERVER_NAME}", wanted=wanted)
    return EditFile(project.root / ".claude" / "settings.local.json", change)


def _existing_entry(project: AttachTarget) -> Any:
    path = user_folder(project.environment, "CLAUDE_CONFIG_DIR") / ".claude.json"
    projects = table_in(read_config(path), "projects", path)
    # It files a project under the top of its repository, which may lie above the root.
    above = (project.root, *project.root.parents)
    top = next((folder for folder in above if (folder / ".git").exists()), project.root)
    for folder in projects:
        entry = table_in(table_in(projects, folder, path), "mcpServers", path).get(SERVER_NAME)
        if entry and (folder == str(top) or str(project.root) in entry.get("args", ())):
            require_ours(entry, path)
            return entry
    return None
