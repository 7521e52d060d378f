"""Makes the bridge the only source of tools for `cursor-agent`."""

import json
import re

from anyio import to_thread

from harness_manifests.errors import RecipeError
from harness_manifests.launching import (
    SERVER_NAME,
    TOKEN_VARIABLE,
    Isolation,
    LaunchSettings,
    make_project_root,
)
from harness_manifests.local_model import refuse_local_model
from harness_manifests.program import Program, user_folder, without_colours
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


async def isolate(launch: LaunchSettings, program: Program) -> Isolation:
    refuse_local_model(program.environment, "Cursor")
    env = await to_thread.run_sync(_private_environment, launch, program)
    await to_thread.run_sync(_write_config, launch, program, env[TOKEN_VARIABLE])
    await _enable_bridge(program, env)
    options = [
        *("--workspace", str(program.cwd)),
        *("--allowed-tools", "mcp_tool_call,get_mcp_tools_tool_call", "--disable-auto-update"),
    ]
    if model := launch.model or await to_thread.run_sync(_default_model, program):
        if model.startswith("-"):
            raise RecipeError(f"{model} is not a model. `harness discover --json` lists them.")
        options += ["--model", model]
    return Isolation(options, env)


def _write_config(launch: LaunchSettings, program: Program, token: str) -> None:
    make_project_root(program.cwd)
    # Cursor may not expand variables in headers, so the token is in a file until the turn ends.
    headers = {"Authorization": f"Bearer {token}"}
    servers = {"mcpServers": {SERVER_NAME: {"url": launch.url, "headers": headers}}}
    launch.write(f"{program.cwd.name}/.cursor/mcp.json", json.dumps(servers))
    launch.write(f"{program.cwd.name}/.cursor/cli.json", json.dumps({"permissions": _PERMISSIONS}))
    launch.write("config/cli-config.json", json.dumps(_CONFIG))


def _private_environment(launch: LaunchSettings, program: Program) -> dict[str, str]:
    """An environment with a private home. Nothing else hides the user's servers and hooks."""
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
    """Approve the bridge, and check that it alone loads. Its address is new in each turn."""
    enabled = await program("mcp", "enable", SERVER_NAME, env=env)
    listed = await program("mcp", "list", env=env) if enabled.code == 0 else enabled
    ready = re.findall(r"(?m)^\W*(\S+?):?\W+(?:ready|connected)\b", without_colours(listed.stdout))
    if others := [name for name in ready if name != SERVER_NAME]:
        raise RecipeError(f"Cursor also loads the server {', '.join(others)}.", "breach")
    if not ready:
        signed_out = "Authentication required" in listed.excerpt
        raise RecipeError(
            f"Cursor did not load the bridge. It said: {listed.excerpt}",
            "not_signed_in" if signed_out else "not_connected",
        )


def _default_model(program: Program) -> str | None:
    users = program.environment
    usual = f"{xdg}/cursor" if (xdg := users.get("XDG_CONFIG_HOME")) else ".cursor"
    match read_config(user_folder(users, "CURSOR_CONFIG_DIR", usual) / "cli-config.json"):
        case {"model": {"modelId": str(model)}} if model != "default":
            return model
    return None
