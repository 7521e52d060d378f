"""Makes the bridge the only source of tools for Claude Code."""

import json

from anyio import to_thread

from harness_manifests.launching import (
    CALL_TIMEOUT_S,
    SERVER_NAME,
    TOKEN_VARIABLE,
    Isolation,
    LaunchSettings,
)
from harness_manifests.program import Program, user_folder
from harness_manifests.user_files import read_config, table_in

# Without --restricted and --setting-sources, hooks still run and memory files still load.
ISOLATING_OPTIONS = ("--tools", "", "--restricted", "--setting-sources", "", "--strict-mcp-config")
ISOLATING_ENV = {
    "ENABLE_TOOL_SEARCH": "false",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}
# The user's settings are dropped, except those that sign them in or choose their model.
_CARRIED_SETTINGS = (
    "model",
    "effortLevel",
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
)


async def isolate(launch: LaunchSettings, program: Program) -> Isolation:
    return await to_thread.run_sync(_isolate, launch, program)


def _isolate(launch: LaunchSettings, program: Program) -> Isolation:
    path = user_folder(program.environment, "CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    settings = read_config(path)
    carried = {key: settings[key] for key in _CARRIED_SETTINGS if key in settings}
    bridge = {
        "type": "http",
        "url": launch.url,
        "timeout": CALL_TIMEOUT_S * 1000,
        "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
    }
    servers = json.dumps({"mcpServers": {SERVER_NAME: bridge}})
    options = [
        *ISOLATING_OPTIONS,
        *("--mcp-config", str(launch.write("mcp.json", servers))),
        *("--settings", str(launch.write("settings.json", json.dumps(carried)))),
        *("--append-system-prompt-file", str(launch.write("briefing.md", launch.briefing))),
        *("--allowedTools", f"mcp__{SERVER_NAME}"),
    ]
    if launch.model:
        options.append(f"--model={launch.model}")
    # The settings' variables may hold keys, so they go in the environment and not in our file.
    user_env = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in table_in(settings, "env", path).items()
        if value is not None
    }
    return Isolation(options, {**program.environment, **user_env, **ISOLATING_ENV})
