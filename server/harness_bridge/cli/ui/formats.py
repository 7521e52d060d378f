"""How listings spell JSON, times and scopes."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from harness_bridge import Scope


def print_json(value: object, *, indent: int | None = 2) -> None:
    """Print a value as JSON, with dataclasses as objects."""
    click.echo(json.dumps(value, indent=indent, default=_plain))


def local_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def scope_words(scope: Scope) -> list[str]:
    """Each part of a scope that is set, as in `tenant north`."""
    return [f"{name} {value}" for name, value in _plain(scope).items()]


def _plain(value: object) -> Any:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Scope):
        return {name: part for name, part in vars(value).items() if part is not None}
    return vars(value)
