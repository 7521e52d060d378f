"""Starts `cursor-agent` in print mode with the bridge as its only source of tools."""

import json
import re

from harness_manifests.cursor.probes import without_colours
from harness_manifests.cursor.stream import StreamParser
from harness_manifests.errors import RecipeError
from harness_manifests.launching import (
    SERVER_NAME,
    TOKEN_VARIABLE,
    Launch,
    LaunchPlan,
    make_project_root,
)
from harness_manifests.program import Program, user_folder
from harness_manifests.user_files import read_config

ALLOW_THE_BRIDGE = f"Mcp({SERVER_NAME}:*)"
_PERMISSIONS = {
    "allow": [ALLOW_THE_BRIDGE],
    "deny": ["Shell(*)", "Read(**)", "Read(/**)", "Write(**)", "Write(/**)", "WebFetch(*)"],
}
_CONFIG = {
    "version": 1,
    "approvalMode": "allowlist",
    "autoAcceptWebSearch": False,
    "permissions": _PERMISSIONS,
}
_LOGINS_IN_HOME = ("Library/Keychains", ".cursor/auth.json")


async def plan(launch: Launch, program: Program) -> LaunchPlan:
    env = _private_environment(launch, program)
    make_project_root(program.cwd)
    # It is not known to expand variables in headers. The file and the token end with the turn.
    headers = {"Authorization": f"Bearer {env[TOKEN_VARIABLE]}"}
    servers = {"mcpServers": {SERVER_NAME: {"url": launch.url, "headers": headers}}}
    launch.write(f"{program.cwd.name}/.cursor/mcp.json", json.dumps(servers))
    launch.write(f"{program.cwd.name}/.cursor/cli.json", json.dumps({"permissions": _PERMISSIONS}))
    launch.write("config/cli-config.json", json.dumps(_CONFIG))
    await _enable_bridge(program, env)
    arguments = [
        *("-p", "--output-format", "stream-json", "--trust", "--workspace", str(program.cwd)),
        *("--allowed-tools", "mcp_tool_call,get_mcp_tools_tool_call", "--disable-auto-update"),
    ]
    if model := launch.model or _default_model(program):
        if model.startswith("-"):
            raise RecipeError(f"{model} is not a model. `harness discover --json` lists them.")
        arguments += ["--model", model]
    if launch.session is None:  # there is no option for a system prompt
        return LaunchPlan(arguments, env, f"{launch.briefing}\n\n{launch.prompt}", StreamParser())
    # Given an id that it does not know, it starts an empty chat and says nothing.
    chats = launch.private / "config" / "chats"
    if chats.exists() and not any((folder / launch.session).exists() for folder in chats.iterdir()):
        raise RecipeError("Cursor no longer has this conversation. Start a new run.")
    return LaunchPlan([*arguments, "--resume", launch.session], env, launch.prompt, StreamParser())


def _private_environment(launch: Launch, program: Program) -> dict[str, str]:
    """Only another home hides the user's servers, hooks and plugins."""
    users = program.environment
    folders = {"HOME": "home", "CURSOR_CONFIG_DIR": "config", "CURSOR_DATA_DIR": "data"}
    for folder in folders.values():
        (launch.private / folder).mkdir(mode=0o700, exist_ok=True)
    for name in _LOGINS_IN_HOME:
        login, link = user_folder(users, "HOME") / name, launch.private / "home" / name
        if login.exists():
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(login)
    return {
        **users,
        **{variable: str(launch.private / folder) for variable, folder in folders.items()},
        "XDG_CONFIG_HOME": str(user_folder(users, "XDG_CONFIG_HOME", ".config")),  # has the login
    }


async def _enable_bridge(program: Program, env: dict[str, str]) -> None:
    """An approval covers the server's address, which is new in each turn."""
    enabled = await program("mcp", "enable", SERVER_NAME, env=env)
    listed = await program("mcp", "list", env=env) if enabled.code == 0 else enabled
    ready = re.findall(r"(?m)^\W*(\S+?):?\W+(?:ready|connected)\b", without_colours(listed.stdout))
    if others := [name for name in ready if name != SERVER_NAME]:
        raise RecipeError(f"Cursor also loads the server {', '.join(others)}.", "breach")
    if not ready:
        signed_out = "Authentication required" in listed.last_words
        raise RecipeError(
            f"Cursor did not load the bridge. It said: {listed.last_words}",
            "not_signed_in" if signed_out else "not_connected",
        )


def _default_model(program: Program) -> str | None:
    users = program.environment
    usual = f"{xdg}/cursor" if (xdg := users.get("XDG_CONFIG_HOME")) else ".cursor"
    match read_config(user_folder(users, "CURSOR_CONFIG_DIR", usual) / "cli-config.json"):
        case {"model": {"modelId": str(model)}} if model != "default":
            return model
    return None
