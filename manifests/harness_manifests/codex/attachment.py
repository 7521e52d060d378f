"""Adds the bridge to the user's Codex configuration.

A project's own file would need the project trusted, which starts its hooks and servers too.
"""

import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit

from harness_manifests.attaching import (
    AttachStep,
    AttachTarget,
    EditFile,
    InvokeProgram,
    ServerCommand,
    require_ours,
)
from harness_manifests.codex.isolation import BRIDGE_SETTINGS
from harness_manifests.errors import RecipeError
from harness_manifests.launching import SERVER_NAME
from harness_manifests.program import user_folder
from harness_manifests.user_files import read_config, table_in


def attach(project: AttachTarget, server: ServerCommand) -> list[AttachStep]:
    settings = EditFile(_config_file(project), _with_settings)  # `mcp add` has no options for these
    present = _existing_entry(project) or {}
    if all(present.get(key) == value for key, value in asdict(server).items()):
        return [settings]
    variables = [f"--env={name}={value}" for name, value in server.env.items()]
    add = InvokeProgram(["mcp", "add", SERVER_NAME, *variables, "--", server.command, *server.args])
    return [add, settings]


def detach(project: AttachTarget) -> list[AttachStep]:
    if (present := _existing_entry(project)) is None:
        return []
    if str(project.root) not in present.get("args", ()):
        raise RecipeError(
            f"Codex is attached to another root, as {_config_file(project)} shows. "
            "Name that one with --root."
        )
    return [InvokeProgram(["mcp", "remove", SERVER_NAME])]


def _config_file(project: AttachTarget) -> Path:
    return user_folder(project.environment, "CODEX_HOME", ".codex") / "config.toml"


def _existing_entry(project: AttachTarget) -> Any:
    path = _config_file(project)
    entry = table_in(read_config(path, tomllib.loads), "mcp_servers", path).get(SERVER_NAME)
    require_ours(entry, path)
    return entry


def _with_settings(text: str) -> str:
    config = tomlkit.parse(text)
    servers = config.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
    entry = servers.setdefault(SERVER_NAME, tomlkit.table())
    # `required` makes Codex wait for the bridge, where it would silently drop a slow one.
    for key, value in {**BRIDGE_SETTINGS, "required": True}.items():
        entry.setdefault(key, value)
    return tomlkit.dumps(config)
