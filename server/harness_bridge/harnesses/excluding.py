"""Keeps the files that attaching writes out of `git status`, through the repository's own list."""

import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness_manifests.attaching import EditFile
from harness_tools.errors import ToolError
from harness_tools.git.program import Git


@dataclass(frozen=True)
class Checkout:
    """What git knows of a root."""

    root: Path
    prefix: str
    """The root's path from the top of the repository."""
    exclude_file: Path
    tracked: frozenset[str]

    @classmethod
    async def at(cls, root: Path) -> Self | None:
        """None if the root is in no repository, or there is no git to read it."""
        git = Git(root, short_lived=True)
        try:
            prefix = await git.line("rev-parse", "--show-prefix")
        except ToolError:
            return None
        common = await git.line("rev-parse", "--path-format=absolute", "--git-common-dir")
        tracked = frozenset(await git.fields("ls-files", "-z"))
        return cls(root, prefix, Path(common, "info", "exclude"), tracked)

    def tracks(self, path: Path) -> bool:
        return self._name(path) in self.tracked

    def exclusion(self, harness: str, paths: Collection[Path]) -> EditFile:
        """The step after which `paths` are all that is excluded for this harness and root."""
        # Worktrees share the list, so each line says whose it is.
        label = f"# harness attach {harness} --root {json.dumps(str(self.root))}"
        names = sorted({self._name(path) for path in paths} - self.tracked)
        ours = "".join(f"{label}\n/{_pattern(self.prefix + name)}\n" for name in names)

        def change(text: str) -> str:
            entry = re.compile(rf"^{re.escape(label)}\r?\n/.*\n?", re.MULTILINE)
            if "".join(entry.findall(text)) == ours:
                return text
            rest = entry.sub("", text)
            return f"{rest}\n{ours}" if ours and rest and rest[-1] != "\n" else rest + ours

        return EditFile(self.exclude_file, change)

    async def shows(self, path: Path) -> bool:
        """Whether `git status` lists a file."""
        options = ["--porcelain", "--untracked-files=all", "--ignore-submodules=all"]
        return bool(await Git(self.root).output("status", *options, "--", self._name(path)))

    def _name(self, path: Path) -> str:
        return os.path.relpath(os.path.realpath(path), self.root)


def _pattern(name: str) -> str:
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", name))
