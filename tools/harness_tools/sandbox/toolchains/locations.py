"""Finds the files and folders that the table names, for one user and one root."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness_tools.sandbox.outside import expand
from harness_tools.sandbox.toolchains.entries import Cache


class Locations:
    """The table's paths, as the user's variables and settings have them. Blocks."""

    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._root, self._environment = root, environment
        self._expanded: dict[str, str | None] = {}

    def existing(self, patterns: Iterable[str]) -> Iterator[Path]:
        """The real path of each that is there."""
        for pattern in patterns:
            path = self._expand(pattern.removesuffix("/*"))
            if not path or not os.access(path, os.F_OK):
                continue
            paths = sorted(Path(path).glob("*")) if pattern.endswith("/*") else [Path(path)]
            yield from (Path(os.path.realpath(found)) for found in paths)

    def possible(self, patterns: Iterable[str]) -> Iterator[str]:
        """The path of each whose variable is set, whether or not something is there."""
        return filter(None, map(self._expand, patterns))

    def of_cache(self, cache: Cache, settings: Mapping[str, str]) -> str | None:
        """Where the toolchain would look outside the sandbox. The folder may not exist."""
        for place in cache.places:
            if place.startswith("="):
                key, slash, rest = place[1:].partition("/")
                value = settings.get(key, "").replace("${user.home}", "~")
                found = self._expand(value + slash + rest) if value else None
            elif place.startswith(".../"):
                found = self._above_root(place.removeprefix(".../"))
            else:
                found = self._expand(place)
            if found:
                # Of a list, as in GOPATH, the first takes the downloads.
                return os.path.normpath(found.partition(":/")[0])
        return None

    def _expand(self, pattern: str) -> str | None:
        if pattern not in self._expanded:
            path = expand(pattern, self._environment)
            self._expanded[pattern] = path if path and os.path.isabs(path) else None
        return self._expanded[pattern]

    def _above_root(self, name: str) -> str | None:
        with suppress(OSError):
            if self._root.stat().st_dev != Path.home().stat().st_dev:
                above = (folder / name for folder in reversed(self._root.parents))
                return next((str(path) for path in above if path.is_dir()), None)
        return None
