"""Puts `harness serve` into a harness's own configuration, or takes it out."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness_bridge.base import locations
from harness_bridge.errors import BridgeError, RefusalError
from harness_bridge.harnesses.installed import InstalledProgram, empty_folder, locate, not_installed
from harness_manifests import Manifest, adapter
from harness_manifests.attaching import (
    STATE_VARIABLE,
    AttachStep,
    AttachTarget,
    EditFile,
    Invoke,
    ServerCommand,
)
from harness_manifests.errors import RecipeError


@dataclass(frozen=True)
class Rewritten:
    path: Path
    old: str
    new: str


@dataclass(frozen=True)
class Ran:
    command: str
    is_change: bool


Listener = Callable[[Rewritten | Ran], None]


def serve_command(root: Path, options: Sequence[str]) -> ServerCommand:
    """All of it is absolute, since a harness strips the environment of its servers."""
    # -P keeps the project, in which the harness starts us, from shadowing our modules.
    return ServerCommand(
        sys.executable,
        ["-P", "-m", "harness_bridge", "serve", "--root", str(root), *options],
        {
            STATE_VARIABLE: str(locations.state_folder()),
            "HARNESS_BRIDGE_CONFIG_DIR": str(locations.config_folder()),
        },
    )


async def configure(
    manifest: Manifest, root: Path, server: ServerCommand | None, tell: Listener, *, dry_run: bool
) -> None:
    """Attach `server`, or detach if it is None. `tell` hears what is, or would be, done."""
    with empty_folder() as cwd:
        program = await locate(manifest, root, cwd)
    project, its = AttachTarget(root, os.environ), adapter(manifest.id)
    try:
        steps = its.attach(project, server) if server else its.detach(project)
        if program is None and (server or any(isinstance(step, Invoke) for step in steps)):
            raise RefusalError(not_installed(manifest))
        rehearsed = _rehearse(steps, root, program)  # so that one bad file leaves all as it was
        if dry_run:
            for effect in rehearsed:
                tell(effect)
            return
        for step in steps:
            if isinstance(step, Invoke):
                assert program is not None
                tell(await _invoke(replace(program, cwd=root), step))
            elif (edit := _edited(step, _read(step.path, root))).new != edit.old:
                _write(edit)
                tell(edit)
    except RecipeError as error:
        raise BridgeError(str(error)) from None
    except OSError as error:
        raise BridgeError(f"{error}. Mend that, then try again.") from None


def _rehearse(
    steps: Sequence[AttachStep], root: Path, program: InstalledProgram | None
) -> list[Rewritten | Ran]:
    effects: list[Rewritten | Ran] = []
    texts: dict[Path, str] = {}
    for step in steps:
        if isinstance(step, Invoke):
            effects.append(_described(program, step))
            continue
        edit = _edited(step, texts[step.path] if step.path in texts else _read(step.path, root))
        texts[step.path] = edit.new
        if effects and isinstance(last := effects[-1], Rewritten) and last.path == edit.path:
            effects[-1] = replace(last, new=edit.new)
        elif edit.new != edit.old:
            effects.append(edit)
    return effects


def _described(program: InstalledProgram | None, step: Invoke) -> Ran:
    return Ran(f"{program} {shlex.join(step.arguments)}", step.is_change)


async def _invoke(program: InstalledProgram, step: Invoke) -> Ran:
    ran, output = _described(program, step), await program(*step.arguments)
    if output.code != 0:
        raise RefusalError(f"`{ran.command}` failed. It said: {output.last_words}")
    return ran


def _read(path: Path, root: Path) -> str:
    if path.is_relative_to(root) and not Path(os.path.realpath(path)).is_relative_to(root):
        raise BridgeError(f"{path} is a link that leads out of the root. Remove the link first.")
    try:
        return path.read_bytes().decode(errors="surrogateescape")
    except FileNotFoundError:
        return ""


def _edited(step: EditFile, old: str) -> Rewritten:
    try:
        return Rewritten(step.path, old, step.change(old))
    except ValueError as error:
        raise BridgeError(f"{step.path} cannot be read: {error}. Mend it first.") from None


def _write(edit: Rewritten) -> None:
    """In one step, and through a link, as to a file in a dotfiles repository."""
    path = edit.path.resolve()
    if not edit.new and not edit.path.is_symlink():
        path.unlink()
        with suppress(OSError):  # other files are in it
            if path.parent.name.startswith("."):
                path.parent.rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        try:
            draft.write((edit.new or "{}\n").encode(errors="surrogateescape"))
            draft.flush()
            if path.exists():
                shutil.copymode(path, draft.name)
            os.replace(draft.name, path)
        except OSError:
            os.unlink(draft.name)
            raise
