"""Starts Claude Code with the bridge as its only source of tools."""

import json
from pathlib import Path
from typing import Any

from harness_manifests.adapter import (
    SERVER_NAME,
    TOKEN_VARIABLE,
    Launch,
    Plan,
    Program,
    RecipeError,
)

ISOLATED_STREAM = (
    *("--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    # Without --restricted and --setting-sources, hooks still run and memory files still load.
    *("--tools", "", "--restricted", "--setting-sources", "", "--disable-slash-commands"),
    "--strict-mcp-config",
)
ISOLATING_ENV = {
    "ENABLE_TOOL_SEARCH": "false",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}
# The recipe drops the user's settings. These say who they are and which model they want.
_CARRIED_SETTINGS = (
    "model",
    "effortLevel",
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
)
_CALL_TIMEOUT_MS = 3_600_000


async def plan(launch: Launch, program: Program) -> Plan:
    settings = _user_settings(launch)
    carried = {key: settings[key] for key in _CARRIED_SETTINGS if key in settings}
    bridge = {
        "type": "http",
        "url": launch.url,
        "timeout": _CALL_TIMEOUT_MS,
        "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
    }
    servers = json.dumps({"mcpServers": {SERVER_NAME: bridge}})
    arguments = [
        *ISOLATED_STREAM,
        *("--mcp-config", str(launch.write("mcp.json", servers))),
        *("--settings", str(launch.write("settings.json", json.dumps(carried)))),
        *("--append-system-prompt-file", str(launch.write("briefing.md", launch.briefing))),
        *("--permission-mode", "dontAsk", "--allowedTools", f"mcp__{SERVER_NAME}"),
    ]
    if launch.model:
        arguments.append(f"--model={launch.model}")
    if launch.session:
        arguments.append(f"--resume={launch.session}")
    # Without client_composed, `@path` in a prompt reads the file natively.
    message = {
        "type": "user",
        "client_composed": True,
        "message": {"role": "user", "content": launch.prompt},
    }
    # The settings' variables may hold keys, so they travel by environment and not in our file.
    user_env = {name: str(value) for name, value in settings.get("env", {}).items()}
    return Plan(
        arguments, {**launch.environment, **user_env, **ISOLATING_ENV}, json.dumps(message) + "\n"
    )


def _user_settings(launch: Launch) -> dict[str, Any]:
    folder = launch.environment.get("CLAUDE_CONFIG_DIR") or launch.user_home / ".claude"
    path = Path(folder, "settings.json")
    try:
        settings = json.loads(path.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise RecipeError(f"{path} cannot be read: {error}. Mend it, then try again.") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("env", {}), dict):
        raise RecipeError(f"{path} and its env must be JSON objects. Mend it, then try again.")
    return settings
