"""What a tree's .gitignore files say, whether or not the tree is a repository."""

import os
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

_MAX_BYTES = 1024 * 1024


class Ignores:
    """Tells which paths git would ignore. Each .gitignore is read once, when first needed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[str, GitIgnoreSpec | None] = {}
        self._stamps: dict[str, int | None] = {}
        self._answers: dict[str, bool] = {"": False}

    def match(self, path: str) -> bool:
        """Whether a path is ignored, by itself or with a folder above. A folder ends in `/`."""
        if path not in self._answers:
            folder = _folder_of(path)
            self._answers[path] = self.match(folder) or self._nearest_rule(folder, path)
        return self._answers[path]

    def is_stale(self) -> bool:
        """Whether a file on which the answers so far rest has changed."""
        return any(_stamp(file) != stamp for file, stamp in self._stamps.items())

    def _nearest_rule(self, folder: str, path: str) -> bool:
        if folder not in self._rules:
            file = f"{self._root}/{folder}.gitignore"
            self._stamps[file], self._rules[folder] = _stamp(file), _read(file)
        rules = self._rules[folder]
        if rules and (ignored := rules.check_file(path[len(folder) :]).include) is not None:
            return ignored
        return bool(folder) and self._nearest_rule(_folder_of(folder), path)


def _folder_of(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]


def _stamp(path: str) -> int | None:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return None


def _read(path: str) -> GitIgnoreSpec | None:
    with suppress(OSError, ValueError):
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(path, flags), "rb") as file:
            # As git reads it: bytes that match names, after a UTF-8 byte order mark if any.
            text = (file.read(_MAX_BYTES) or b"").decode("utf-8-sig", "surrogateescape")
            return GitIgnoreSpec.from_lines(text.splitlines())
    return None
