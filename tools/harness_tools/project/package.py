"""One ecosystem's project in one folder, and how such a folder is read."""

import json
import os
import posixpath
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from harness_tools.errors import ToolError
from harness_tools.workspace.paths import MAX_DEPTH, Workspace

Ecosystem = Literal["node", "python", "rust", "go", "java", "make"]
CheckKind = Literal["test", "lint", "typecheck", "format", "build", "dev"]

_MAX_MANIFEST_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Check:
    """A command that the project names. One of the kind `dev` is a server, and proves nothing."""

    argv: tuple[str, ...]
    cwd: str
    kind: CheckKind
    source: str
    """The file that names it, relative to the root."""
    ecosystem: Ecosystem
    script: tuple[str, ...] = ()
    """For a script of package.json, its last command, which gets any further arguments."""


@dataclass(frozen=True)
class Package:
    """One ecosystem's project in one folder, with the commands that it names."""

    ecosystem: Ecosystem
    folder: str
    manager: str
    source: str
    commands: Sequence[Check]
    members: Sequence[str] = ()
    """Globs for the folders of a monorepo's packages, relative to `folder`. `!` excludes."""
    syntax_error: str | None = None
    """Why `source` could not be parsed, in which case its commands are missing."""
    absent_manager: str | None = None
    """The manager that the project names, if that is not installed and `manager` stands in."""


class Folder:
    """A folder of the workspace, from which manifests are read.

    A file that is missing, malformed or leads out of the root reads as empty.
    """

    def __init__(
        self, workspace: Workspace, path: str, outer: "Folder | None" = None, search_path: str = ""
    ) -> None:
        self._workspace, self.path, self._outer = workspace, path, outer
        self._search_path: str = outer._search_path if outer else search_path
        self._tables: dict[str, dict[str, Any]] = {}
        self.syntax_errors: dict[str, str] = {}
        """By the path of each file that `table` could not parse."""

    @cached_property
    def _entries(self) -> dict[str, bool]:
        try:
            with os.scandir(self._workspace.root / self.path) as entries:
                return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except OSError:
            return {}

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._entries))

    def at(self, name: str) -> str:
        return posixpath.normpath(f"{self.path}/{name}")

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self), None)

    def inner(self, name: str) -> "Folder | None":
        if not self._entries.get(name) or self.at(name).count("/") >= MAX_DEPTH:
            return None
        return Folder(self._workspace, self.at(name), self)

    def outwards(self) -> Iterator["Folder"]:
        """This folder, then each above it up to the root."""
        yield self
        if self._outer:
            yield from self._outer.outwards()

    def has_program(self, name: str) -> bool:
        return shutil.which(name, path=self._search_path) is not None

    def size(self, name: str) -> int:
        try:
            status = self._workspace.status(self._workspace.resolve(self.at(name)).path)
        except ToolError:
            return 0
        return status.st_size if status else 0

    def text(self, name: str, limit: int = _MAX_MANIFEST_BYTES) -> str:
        if name.partition("/")[0] not in self:
            return ""
        try:
            location = self._workspace.resolve(self.at(name))
            with self._workspace.open(location.path) as file:
                data = file.read(limit)
        except ToolError:
            return ""
        return data.decode(json.detect_encoding(data), "replace")

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """The table under `keys` in a JSON, TOML or YAML file."""
        if name not in self._tables:
            try:
                self._tables[name] = parse_table(self.text(name), name.rpartition(".")[2])
            except ValueError as error:
                self._tables[name], self.syntax_errors[self.at(name)] = {}, str(error)
        found: Any = self._tables[name]
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


def parse_table(text: str, form: str) -> dict[str, Any]:
    """Parse a table in the form `json`, `toml` or `yaml`. Raises `ValueError` for bad syntax."""
    try:
        table = (json.loads if form == "json" else tomllib.loads if form == "toml" else _yaml)(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return table if isinstance(table, dict) else {}


def _yaml(text: str) -> object:
    import yaml  # slow to import, and seldom needed

    try:
        return yaml.load(text, yaml.BaseLoader)  # makes nothing but strings, lists and tables
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
