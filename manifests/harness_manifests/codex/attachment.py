"""Adds the bridge to the user's Codex configuration, behind a script that looks at the folder.

A project's own file would need the project trusted, which starts its hooks and servers too, and
lets Codex's own shell write there.
"""

import shlex
import tomllib
from collections.abc import Mapping
from functools import partial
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

_SHELL = "/bin/sh"
_SCRIPT = "harness-attach.sh"


def attach(project: AttachTarget, server: ServerCommand) -> list[AttachStep]:
    config = _config_file(project)
    present = _existing_entry(config)
    args = _arguments(config, _commands(present, config) | {str(project.root): _line(server)})
    script = Path(__file__).with_name("by_folder.sh").read_text(encoding="utf-8")
    steps: list[AttachStep] = [EditFile(config.with_name(_SCRIPT), lambda _: script)]
    if present is None:
        # `env` ends the entry. Without it our settings would follow the file's closing comment,
        # which would then be removed with them.
        variables = [f"--env={name}={value}" for name, value in server.env.items()]
        steps.append(InvokeProgram(["mcp", "add", SERVER_NAME, *variables, "--", _SHELL, *args]))
    return [*steps, EditFile(config, partial(_with_entry, args=args))]


def detach(project: AttachTarget) -> list[AttachStep]:
    config = _config_file(project)
    present = _existing_entry(config)
    commands = _commands(present, config)
    if commands.pop(str(project.root), None) is None:
        if present and present["command"] != _SHELL:
            raise RecipeError(
                f"Codex is attached to another root, as {config} shows. Name that one with --root."
            )
        return []
    if commands:
        return [EditFile(config, partial(_with_entry, args=_arguments(config, commands)))]
    remove_script = EditFile(config.with_name(_SCRIPT), lambda _: "")
    return [InvokeProgram(["mcp", "remove", SERVER_NAME]), remove_script]


def _arguments(config: Path, commands: Mapping[str, str]) -> list[str]:
    # The first root that fits is served, so one inside another comes before it.
    pairs = sorted(commands.items(), reverse=True)
    return [str(config.with_name(_SCRIPT)), *(word for pair in pairs for word in pair)]


def _line(server: ServerCommand) -> str:
    variables = shlex.join(f"{name}={value}" for name, value in server.env.items())
    return f"export {variables}; exec {shlex.join([server.command, *server.args])}"


def _commands(entry: Any, config: Path) -> dict[str, str]:
    """Each root that an entry serves, with its command."""
    if entry is None:
        return {}
    try:
        args = entry["args"]
        if entry["command"] == _SHELL:
            return dict(zip(args[1::2], args[2::2], strict=True))
        # Earlier versions started one root's server directly, in every folder.
        server = ServerCommand(entry["command"], args, entry["env"])
        return {args[args.index("--root") + 1]: _line(server)}
    except (LookupError, TypeError, ValueError):
        raise RecipeError(
            f"The server {SERVER_NAME} in {config} is no longer as `harness attach` wrote it. "
            f"Run `codex mcp remove {SERVER_NAME}`, then attach again."
        ) from None


def _config_file(project: AttachTarget) -> Path:
    return user_folder(project.environment, "CODEX_HOME", ".codex").absolute() / "config.toml"


def _existing_entry(config: Path) -> Any:
    entry = table_in(read_config(config, tomllib.loads), "mcp_servers", config).get(SERVER_NAME)
    require_ours(entry, config)
    return entry


def _with_entry(text: str, args: list[str]) -> str:
    config = tomlkit.parse(text)
    servers = config.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
    entry = servers.setdefault(SERVER_NAME, tomlkit.table())
    for name, words in {"command": _SHELL, "args": args}.items():
        if entry.get(name) != words:
            entry[name] = words
    # `required` makes Codex wait for the bridge, where it would silently drop a slow one.
    for key, value in {**BRIDGE_SETTINGS, "required": True}.items():
        entry.setdefault(key, value)
    return tomlkit.dumps(config)
