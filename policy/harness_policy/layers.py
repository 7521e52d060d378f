"""Chooses the base of a workspace's policy, and the layers that may only tighten it."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from harness_policy.errors import PolicyError
from harness_policy.files import load_layer
from harness_policy.guards import PROJECT_FILE, Guards
from harness_policy.policy import Layer, Policy


def load_policy(
    root: Path,
    chosen: str | Path | None = None,
    *,
    user_file: Path | None = None,
    system_file: Path | None = None,
    is_trusted: Callable[[str], bool] = lambda digest: False,
    harness_files: Iterable[str] = (),
) -> Policy:
    """Load all layers of a workspace's policy, or raise `PolicyError`.

    The base is `chosen`, else a trusted project file, else the user's file, else `ask`.
    """
    project, user, system = (
        load_layer(path, root) if path and os.path.lexists(path) else None
        for path in (root / PROJECT_FILE, user_file, system_file)
    )
    notices = []
    base: Layer | None
    if chosen is not None:
        base = load_layer(chosen, Path.cwd())
    elif project and is_trusted(project.digest):
        base = project
    else:
        base = user
        if project:
            notices.append(
                f"{project.name} is not trusted as it stands, so only its deny rules, ask rules "
                "and secrets count. Read it, then run `harness trust`."
            )
    is_fallback = base is None
    base = base or load_layer("ask", root)
    upper = [layer for layer in (system, user, project) if layer and layer.digest != base.digest]
    layers = [layer for layer in (base, system, user, project) if layer]
    for layer in layers:
        _refuse_absolute_patterns(layer, root)
    guards = Guards(
        secrets=base.settings.secrets,
        upper_secrets=[layer.settings.secrets for layer in upper if layer.settings.secrets],
        policy_files=_inside(root, [path for layer in layers for path in layer.files]),
        search_path=_inside(root, [root / name for name in base.settings.commands.search_path]),
        harness_files=harness_files,
        installation=_inside(root, _installation(root)),
    )
    return Policy(base, upper, guards, notices, is_fallback)


def _installation(root: Path) -> list[Path]:
    prefix = Path(sys.prefix)
    is_root = prefix.resolve() == root  # as after `python -m venv .`
    return [prefix / name for name in ("bin", "lib", "pyvenv.cfg")] if is_root else [prefix]


def _refuse_absolute_patterns(layer: Layer, root: Path) -> None:
    """Refuse full paths in patterns: a leading `/` means the root, so they match nothing."""
    in_rules = (pattern for rule in layer.rules for pattern in rule.table.paths or ())
    # Under a root as short as /app, `/app/x` may well mean the folder `app` in it.
    for pattern in (*in_rules, *layer.settings.secrets) if len(root.parts) > 2 else ():
        if (path := pattern.removeprefix("!")).startswith(f"{root}/"):
            relative = path.removeprefix(f"{root}/") or "**"
            raise PolicyError(
                f"{layer.name}: paths start at the root; for {path!r} write {relative!r}"
            )


def _inside(root: Path, paths: Iterable[Path]) -> Iterator[str]:
    """Those of `paths` that lie in the root, both as written and with links resolved."""
    for path in paths:
        for form in {os.path.abspath(path), os.path.realpath(path)}:
            if Path(form).is_relative_to(root):
                yield Path(form).relative_to(root).as_posix()
