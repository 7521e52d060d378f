"""Adds the bridge to a project's Cursor files. Cursor has no command for that."""

from dataclasses import asdict

from harness_manifests import jsonc
from harness_manifests.attaching import Edit, Invoke, Project, Server, Step, server_entry, with_rule
from harness_manifests.cursor.recipe import ALLOW_THE_BRIDGE
from harness_manifests.launching import SERVER_NAME

_LISTS = (["permissions", "allow"], ["permissions", "deny"])


def attach(project: Project, server: Server) -> list[Step]:
    return [
        server_entry(project.root / ".cursor" / "mcp.json", "mcpServers", asdict(server)),
        Edit(project.root / ".cursor" / "cli.json", lambda text: _permit(text, wanted=True)),
        Invoke(["mcp", "enable", SERVER_NAME], is_change=False),
    ]


def detach(project: Project) -> list[Step]:
    return [
        server_entry(project.root / ".cursor" / "mcp.json", "mcpServers", None),
        Edit(project.root / ".cursor" / "cli.json", lambda text: _permit(text, wanted=False)),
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
