"""Opens Claude Code's own interface, in a private folder that looks like the user's."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness_manifests.claude.isolation import SETTINGS_FILE
from harness_manifests.claude.watcher import HookWatcher, hooks
from harness_manifests.launching import InterfacePlan, Isolation, Launch, link
from harness_manifests.program import Program, user_folder
from harness_manifests.user_files import read_config

_FOLDER = "claude-home"
# How it looks and is typed in. None of these runs a program, as a status line would.
_PREFERENCES = (
    *("theme", "editorMode", "verbose", "tui", "language", "preferredNotifChannel"),
    *("alwaysThinkingEnabled", "showThinkingSummaries", "autoCompactEnabled", "showTurnDuration"),
    *("spinnerTipsEnabled", "prefersReducedMotion", "syntaxHighlightingDisabled"),
)
_ACCOUNT = ("oauthAccount", "primaryApiKey", "userID")
_KEY_ENDING = 20
"""It remembers an approved key by this many last characters."""


def interface(launch: Launch, isolation: Isolation, program: Program) -> InterfacePlan:
    users = user_folder(program.environment, "CLAUDE_CONFIG_DIR", ".claude")
    state_file = user_folder(program.environment, "CLAUDE_CONFIG_DIR") / ".claude.json"
    # With the user's own folder, /model and /config would rewrite their settings.
    state = _state(read_config(state_file), isolation.env, program.cwd)
    folder = launch.write(f"{_FOLDER}/.claude.json", json.dumps(state)).parent
    if keys := read_config(users / "keybindings.json"):
        launch.write(f"{_FOLDER}/keybindings.json", json.dumps(keys))
    # It backs that file up, with any key in it. The temporary folder goes when the program ends.
    link(folder / "backups", Path(program.environment["TMPDIR"]))
    # Where a headless turn keeps its conversation too.
    (users / "projects").mkdir(mode=0o700, parents=True, exist_ok=True)
    link(folder / "projects", users / "projects")

    notes, hold = launch.write("hooks.jsonl", ""), launch.write("connecting", "")
    settings = {
        **_only(_PREFERENCES, read_config(users / "settings.json")),
        **read_config(launch.private / SETTINGS_FILE),
        "hooks": hooks(notes, hold),
    }
    launch.write(SETTINGS_FILE, json.dumps(settings))

    arguments = [*isolation.options, "--permission-mode", "manual"]
    if launch.session:
        arguments.append(f"--resume={launch.session}")
    if launch.prompt:
        arguments += ["--", launch.prompt]
    env = {
        # The login stays where it is. Empty means the default place, also in a keychain.
        "CLAUDE_SECURESTORAGE_CONFIG_DIR": str(users) if state_file.parent == users else "",
        **isolation.env,
        "CLAUDE_CONFIG_DIR": str(folder),
        # Or a call that waits for an approval goes to the background after two minutes.
        "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    }
    return InterfacePlan(arguments, env, HookWatcher(notes), hold)


def _state(users: dict[str, Any], env: Mapping[str, str], cwd: Path) -> dict[str, Any]:
    """The private `.claude.json`, in which each question of a first run has its answer."""
    state = {
        **_only((*_ACCOUNT, *_PREFERENCES), users),
        "hasCompletedOnboarding": True,
        "projects": {str(cwd): {"hasTrustDialogAccepted": True}},
    }
    if key := env.get("ANTHROPIC_API_KEY", "").strip()[-_KEY_ENDING:]:
        # Somebody who has chosen their subscription over this key is not billed to it now.
        match users:
            case {"customApiKeyResponses": {"rejected": list(rejected)}} if key in rejected:
                state["customApiKeyResponses"] = {"approved": [], "rejected": [key]}
            case _:
                state["customApiKeyResponses"] = {"approved": [key], "rejected": []}
    return state


def _only(keys: tuple[str, ...], config: dict[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in keys if key in config}
