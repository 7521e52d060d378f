"""Chooses the folder that one approval of a read outside the root covers."""

import os
import re
from pathlib import Path

# Each matches as much as it can, so that the innermost package counts.
_PACKAGES = re.compile(r".*/(?:node_modules(?:/@[^/]+)?|(?:site|dist)-packages)/(?:[^/]+/)?")
_INSTALLED = re.compile(
    r".*/(?:lib(?:64)?/(?:python|pypy)\d[\d.]*t?|lib/ruby/\d[\d.]*|rustlib/src|[^/]+@v\d[^/]*"
    r"|gems/[^/]+-\d[^/]*)/"
)
_MANIFESTS = ("package.json", "Cargo.toml", "go.mod", "pyproject.toml", "setup.py", "composer.json")
_SHARED = re.compile(
    r"(?:/private)?(?:/[^/]*|/usr(?:/local)?(?:/(?:lib|lib64|share|src|etc))?|/opt/homebrew"
    r"|/(?:var|home|users|mnt|media|volumes)/[^/]+|/media/[^/]+/[^/]+|/mnt/./users(?:/[^/]+)?"
    r"|/nix/store)",
    re.IGNORECASE,
)
_PERSONAL = re.compile(
    r"\.[^/]*|\.local/[^/]+|desktop|documents|downloads|library(?:/[^/]+)?", re.IGNORECASE
)


class Libraries:
    """Tells a library's folder from one that holds all sorts of things. Paths are real and full."""

    def __init__(self, root: Path) -> None:
        self._root, self._home = f"{root}/", f"{os.path.realpath(os.path.expanduser('~'))}/"

    def is_too_wide(self, folder: str) -> bool:
        """Whether no one answer may open this folder. Only its name is looked at."""
        inside = os.path.join(folder, "")
        return bool(
            self._root.startswith(inside)
            or self._home.startswith(inside)
            or _SHARED.fullmatch(folder)
            or (folder.startswith(self._home) and _PERSONAL.fullmatch(folder, len(self._home)))
        )

    def holding(self, folder: str) -> str | None:
        """The library that a folder is part of, or else the folder itself, ending in `/`.

        None if that is too wide.
        """
        if self.is_too_wide(folder):
            return None
        known = _PACKAGES.match(f"{folder}/") or _INSTALLED.match(f"{folder}/")
        if known and not self.is_too_wide(known[0][:-1]):
            return known[0]
        package = above = folder
        while not self.is_too_wide(above):
            if any(os.path.lexists(f"{above}/{name}") for name in _MANIFESTS):
                return f"{above}/"
            if os.path.lexists(f"{above}/__init__.py"):
                package = above
            above = os.path.dirname(above)
        return f"{package}/"
