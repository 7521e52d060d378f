"""What a tree's .gitignore files say, whether or not the tree is a repository."""

import os
from contextlib import suppress
from pathlib import Path

from harness_tools.workspace.ignore_rules import IgnoreRules

_MAX_BYTES = 1024 * 1024


class Ignores:
    """Tells which paths git would ignore. Each .gitignore is read once, when first needed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[str, tuple[tuple[int, IgnoreRules], ...]] = {}
        """For a folder, the files in force, nearest first, each with the length of its folder."""
        self._stamps: dict[str, int | None] = {}
        self._answers: dict[str, bool] = {"": False}

    def match(self, path: str) -> bool:
        """Whether a path is ignored, by itself or with a folder above. A folder ends in `/`."""
        unknown, known = [], path
        while known not in self._answers:
            unknown.append(known)
            known = _folder_of(known)
        for inner in reversed(unknown):
            self._answers[inner] = self._answers[known] or self._nearest_rule(known, inner)
            known = inner
        return self._answers[path]

    def is_stale(self) -> bool:
        """Whether a file on which the answers so far rest has changed."""
        return any(_stamp(file) != stamp for file, stamp in self._stamps.items())

    def _nearest_rule(self, folder: str, path: str) -> bool:
        if folder not in self._rules:
            file = f"{self._root}/{folder}.gitignore"
            self._stamps[file], own = _stamp(file), _read(file)
            above = self._rules[_folder_of(folder)] if folder else ()
            self._rules[folder] = ((len(folder), own), *above) if own else above
        for skipped, rules in self._rules[folder]:
            if (ignored := rules.ignores(path[skipped:])) is not None:
                return ignored
        return False


def _folder_of(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]


def _stamp(path: str) -> int | None:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return None


def _read(path: str) -> IgnoreRules | None:
    with suppress(OSError, ValueError):
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(path, flags), "rb") as file:
            data = file.read(_MAX_BYTES + 1) or b""
        # Part of a line could ignore more than the whole line does.
        return IgnoreRules(data if len(data) <= _MAX_BYTES else data.rpartition(b"\n")[0])
    return None
