"""The inputs of attaching, and the steps that it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness_manifests import jsonc
from harness_manifests.errors import RecipeError
from harness_manifests.launching import SERVER_NAME

STATE_VARIABLE = "HARNESS_BRIDGE_STATE_DIR"


@dataclass(frozen=True)
class AttachTarget:
    """The project to attach a harness to, and the user's environment."""

    root: Path
    environment: Mapping[str, str] = field(repr=False)
    is_tracked: Callable[[Path], bool] = lambda _: False
    """Whether git tracks a file, so that a change to it would show and could be committed."""


@dataclass(frozen=True)
class ServerCommand:
    """How a harness starts `harness serve`."""

    command: str
    args: list[str]
    env: dict[str, str]


@dataclass(frozen=True)
class InvokeProgram:
    """A step that runs the harness's own program, in the root."""

    arguments: Sequence[str]
    is_change: bool = True
    """False for a step that is taken every time, because nothing tells whether it is needed."""


@dataclass(frozen=True)
class EditFile:
    """A step that changes one configuration file."""

    path: Path
    change: Callable[[str], str]
    """Turns the old text into the new. Empty text stands for a missing file."""


@dataclass(frozen=True)
class Caveat:
    """A step that only tells the user something."""

    text: str


AttachStep = InvokeProgram | EditFile | Caveat


def require_ours(entry: Any, path: Path) -> None:
    """Refuse to replace or remove somebody else's server of the same name."""
    if entry is not None and STATE_VARIABLE not in str(entry):
        raise RecipeError(
            f"{path} has a server named {SERVER_NAME} that `harness attach` did not write. "
            "Rename or remove it, then try again."
        )


def server_entry(path: Path, table: str, entry: Mapping[str, Any] | None) -> EditFile:
    """Put our server into a JSON file, or take it out if `entry` is None."""

    def change(text: str) -> str:
        require_ours(jsonc.get(text, [table, SERVER_NAME]), path)
        return jsonc.put(text, [table, SERVER_NAME], entry)

    return EditFile(path, change)


def unless_tracked(project: AttachTarget, permission: EditFile) -> AttachStep:
    """A permission only saves a prompt, which is not worth a change to a file that others share."""
    if not project.is_tracked(permission.path):
        return permission
    return Caveat(
        f"Git tracks {permission.path}, so it stays as it is. Unless it allows the bridge's tools, "
        "the harness asks before it calls them."
    )


def with_rule(text: str, rule: str, *, wanted: bool) -> str:
    """Add `rule` to `permissions.allow` in a JSON text, or take it out."""
    keys = ["permissions", "allow"]
    rules = jsonc.get(text, keys) or []
    if not isinstance(rules, list):
        raise ValueError("permissions.allow is not a list")
    if (rule in rules) == wanted:
        return text
    return jsonc.append(text, keys, rule) if wanted else jsonc.discard(text, keys, rule)
