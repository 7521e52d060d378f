"""Adds the bridge to a project's Cursor files. Cursor has no command for that."""

from dataclasses import asdict
from functools import partial

from harness_manifests import jsonc
from harness_manifests.attaching import (
    AttachStep,
    AttachTarget,
    EditFile,
    InvokeProgram,
    ServerCommand,
    server_entry,
    unless_tracked,
    with_rule,
)
from harness_manifests.cursor.isolation import ALLOW_THE_BRIDGE
from harness_manifests.launching import SERVER_NAME

_LISTS = (["permissions", "allow"], ["permissions", "deny"])


def attach(project: AttachTarget, server: ServerCommand) -> list[AttachStep]:
    permit = EditFile(project.root / ".cursor" / "cli.json", partial(_permit, wanted=True))
    return [
        server_entry(project.root / ".cursor" / "mcp.json", "mcpServers", asdict(server)),
        unless_tracked(project, permit),
        InvokeProgram(["mcp", "enable", SERVER_NAME], is_change=False),
    ]


def detach(project: AttachTarget) -> list[AttachStep]:
    return [
        server_entry(project.root / ".cursor" / "mcp.json", "mcpServers", None),
        EditFile(project.root / ".cursor" / "cli.json", lambda text: _permit(text, wanted=False)),
    ]


def _permit(text: str, *, wanted: bool) -> str:
    changed = with_rule(text, ALLOW_THE_BRIDGE, wanted=wanted)
    if changed == text:
        return text
    if jsonc.get(changed, ["permissions"]) == {"deny": []}:
        return jsonc.put(changed, ["permissions"], None)
    for keys in _LISTS:  # Cursor exits if one of them is missing
        if jsonc.get(changed, keys) is None:
            changed = jsonc.put(changed, keys, [])
    return changed
