"""Starts Claude Code with the bridge as its only source of tools."""

import json

from harness_manifests.claude.stream import StreamParser
from harness_manifests.launching import (
    CALL_TIMEOUT_S,
    SERVER_NAME,
    TOKEN_VARIABLE,
    Launch,
    LaunchPlan,
)
from harness_manifests.program import Program, user_folder
from harness_manifests.user_files import read_config, table_in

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


async def plan(launch: Launch, program: Program) -> LaunchPlan:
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
    user_env = {name: str(value) for name, value in table_in(settings, "env", path).items()}
    env = {**program.environment, **user_env, **ISOLATING_ENV}
    return LaunchPlan(arguments, env, json.dumps(message) + "\n", StreamParser())
