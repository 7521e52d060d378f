"""Opens OpenCode's own interface, with copies of the user's theme, keys and recent models."""

import json
from pathlib import Path

from harness_manifests.launching import InterfacePlan, Isolation, Launch
from harness_manifests.opencode.watcher import DatabaseWatcher
from harness_manifests.program import Program, user_folder
from harness_manifests.user_files import read_config

# How it looks and is typed in. The same file can name plugins.
_PREFERENCES = ("theme", "keybinds", "scroll_speed", "scroll_acceleration", "diff_style", "mouse")
_CONFIG, _STATE = "home/.config/opencode", "state/opencode"


def interface(launch: Launch, isolation: Isolation, program: Program) -> InterfacePlan:
    config = user_folder(program.environment, "XDG_CONFIG_HOME", ".config") / "opencode"
    state = user_folder(program.environment, "XDG_STATE_HOME", ".local/state") / "opencode"
    look = read_config(config / "tui.json") | read_config(config / "tui.jsonc")
    kept = {key: look[key] for key in _PREFERENCES if key in look}
    launch.write(f"{_CONFIG}/tui.json", json.dumps(kept))
    for theme in config.glob("themes/*.json"):
        launch.write(f"{_CONFIG}/themes/{theme.name}", theme.read_text("utf-8", "replace"))
    # Copies, since the interface stores each choice of a theme or a model there.
    for name in ("kv.json", "model.json"):
        launch.write(f"{_STATE}/{name}", json.dumps(read_config(state / name)))

    arguments = list(isolation.options)
    if launch.session:
        arguments.append(f"--session={launch.session}")
    if launch.prompt:
        arguments.append(f"--prompt={launch.prompt}")
    env = {**isolation.env, "XDG_STATE_HOME": str((launch.private / _STATE).parent)}
    return InterfacePlan(arguments, env, DatabaseWatcher(Path(env["OPENCODE_DB"]), program.cwd))
