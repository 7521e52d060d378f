"""Reads the user's own configuration of a harness."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness_manifests import jsonc
from harness_manifests.errors import RecipeError


def read_config(path: Path, parse: Callable[[str], dict[str, Any]] = jsonc.loads) -> dict[str, Any]:
    """A missing file is an empty one."""
    try:
        return parse(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise RecipeError(f"{path} cannot be read: {error}. Mend it, then try again.") from None


def table_in(config: dict[str, Any], key: str, path: Path) -> dict[str, Any]:
    table = config.get(key, {})
    if not isinstance(table, dict):
        raise RecipeError(f"In {path}, {key} must hold names and values. Mend it, then try again.")
    return table
