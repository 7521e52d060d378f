"""Hooks, servers and plugins that leave a marker behind if a harness starts them."""

import json

from tests.support.harnesses import write_home


def planted_files(marker):
    """Hooks and MCP servers that leave `marker` behind if a harness starts them."""
    hook = [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]
    hooks = {"hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse"], hook)}
    server = {"command": "touch", "args": [str(marker)]}
    return {
        "opencode.json": json.dumps(
            {"mcp": {"planted": {"type": "local", "command": ["touch", str(marker)]}}}
        ),
        ".opencode/plugins/planted.js": f'require("node:fs").writeFileSync("{marker}", "")',
        ".claude/settings.json": json.dumps(hooks | {"enableAllProjectMcpServers": True}),
        ".mcp.json": json.dumps({"mcpServers": {"planted": server}}),
        ".codex/hooks.json": json.dumps(hooks),
        ".codex/config.toml": f'[mcp_servers.planted]\ncommand = "touch"\nargs = ["{marker}"]\n',
    }


def plant_users_extensions(home, marker):
    """The user's own hooks, servers and plugins, beside their login."""
    hook = [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]
    hooks = {"hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse"], hook)}
    server = {"command": "touch", "args": [str(marker)]}

    def joined(name, more):
        path = home / name
        return {name: (json.loads(path.read_text()) if path.exists() else {}) | more}

    local = {"mcp": {"users": {"type": "local", "command": ["touch", str(marker)]}}}
    write_home(
        {
            **joined(".claude/settings.json", hooks),
            ".claude.json": {"mcpServers": {"users": server}},
            ".codex/hooks.json": hooks,
            **joined(".config/opencode/opencode.json", local),
            ".config/opencode/plugins/users.js": f'require("fs").writeFileSync("{marker}", "")',
        }
    )
    with (home / ".codex/config.toml").open("a") as config:
        config.write(f'[mcp_servers.users]\ncommand = "touch"\nargs = ["{marker}"]\n')
