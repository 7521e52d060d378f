"""Starts Codex with the bridge as its only source of tools."""

import json
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from harness_manifests.adapter import (
    SERVER_NAME,
    TOKEN_VARIABLE,
    Launch,
    Plan,
    Program,
    RecipeError,
)

# No flag removes these tools: the model catalog decides them.
_WITHOUT_NATIVE_TOOLS: dict[str, Any] = {
    "tool_mode": "direct",
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "supports_search_tool": False,
    "experimental_supported_tools": [],
    "multi_agent_version": None,
}
_DISABLED_FEATURES = (
    *("shell_tool", "view_image", "apps", "plugins", "hooks", "goals", "image_generation"),
    *("tool_suggest", "sleep_tool", "memories", "shell_snapshot", "skill_mcp_dependency_install"),
    "unbounded_connection_retries",
)
_ISOLATING_CONFIG = {
    "approval_policy": "never",
    "sandbox_mode": "read-only",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "agents": {"enabled": False},
    "analytics": {"enabled": False},
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "tools": {
        "experimental_request_user_input": {"enabled": False},
        "update_plan": {"enabled": False},
    },
    "features": dict.fromkeys(_DISABLED_FEATURES, False),
}
# The private home drops the user's configuration. These say who they are and which model they want.
_CARRIED_KEYS = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "model_verbosity"),
    *("model_context_window", "openai_base_url", "chatgpt_base_url", "cli_auth_credentials_store"),
    *("forced_login_method", "forced_chatgpt_workspace_id"),
)


async def plan(launch: Launch, program: Program) -> Plan:
    users = Path(launch.environment.get("CODEX_HOME") or launch.user_home / ".codex")
    ours, empty_home = launch.private / "codex-home", launch.private / "home"
    for folder in (ours, empty_home):
        folder.mkdir(mode=0o700, exist_ok=True)
    # Links, so that a refreshed login is written back and no copy of it is left behind.
    for name in ("auth.json", ".env"):
        if (users / name).exists() and not (ours / name).is_symlink():
            (ours / name).symlink_to((users / name).absolute())
    # With the real home, a `$name` in the prompt would pull in one of the user's skills.
    env = {**launch.environment, "CODEX_HOME": str(ours), "HOME": str(empty_home)}
    config = {
        **_carried_config(users / "config.toml"),
        "model_catalog_json": str(launch.write("catalog.json", await _catalog(program, env))),
        "developer_instructions": launch.briefing,
        **_ISOLATING_CONFIG,
        "mcp_servers": {
            SERVER_NAME: {
                "url": launch.url,
                "bearer_token_env_var": TOKEN_VARIABLE,
                "required": True,
                "default_tools_approval_mode": "approve",
                "omit_tools_from": ["deferred", "code_mode"],
                "startup_timeout_sec": 30,
                "tool_timeout_sec": 3600,
            }
        },
    }
    launch.write("codex-home/config.toml", tomlkit.dumps(config))
    arguments = ["exec", "--json", "--strict-config", "--skip-git-repo-check"]
    if launch.model:
        arguments.append(f"--model={launch.model}")
    if launch.session:
        arguments += ["resume", launch.session]
    return Plan([*arguments, "-"], env, launch.prompt)


async def _catalog(program: Program, env: dict[str, str]) -> str:
    output = await program("debug", "models", "--bundled", env=env)
    try:
        catalog = json.loads(output.stdout)
        for model in catalog["models"]:
            model.update(_WITHOUT_NATIVE_TOOLS)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RecipeError(
            "Codex gave no model catalog, so its native tools cannot be removed. "
            f"Run `codex update`. It said: {output.stderr.strip()[-500:] or 'nothing'}"
        ) from None
    return json.dumps(catalog)


def _carried_config(path: Path) -> dict[str, Any]:
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise RecipeError(f"{path} cannot be read: {error}. Mend it, then try again.") from None
    config |= config.get("profiles", {}).get(config.get("profile"), {})
    return {key: config[key] for key in _CARRIED_KEYS if key in config}
