"""Finds a repository's hooks."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness_tools.errors import ToolError
from harness_tools.git.configuration import GitConfiguration
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    offload,
)
from harness_tools.process.spawning import is_executable
from harness_tools.sandbox import Sandbox
from harness_tools.text.quoting import quoted

_OF_A_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


@dataclass(frozen=True)
class Hooks:
    """A repository's hooks at one moment. Two are equal if no hook has changed."""

    folder: Path
    digests: Mapping[str, str]
    """The hooks that are there, each with a hash of its content."""

    @classmethod
    async def of(cls, repository: Repository, names: Sequence[str] = _OF_A_COMMIT) -> Self:
        configuration, shared = (
            await repository.git.configuration(),
            await repository.shared_folder(),
        )
        return await cls.configured(configuration, repository.top, shared, names)

    @classmethod
    async def configured(
        cls, configuration: GitConfiguration, cwd: Path, git_folder: Path, names: Sequence[str]
    ) -> Self:
        """Those of `names` that git would find, if it ran hooks in `cwd`."""
        if configuration.subsections("hook"):
            raise ToolError(
                "failed", "Hooks set in git's configuration cannot be run. Leave it to the user."
            )
        chosen = configuration.get("core.hookspath")
        folder = cwd / os.path.expanduser(chosen) if chosen else git_folder / "hooks"
        present = [name for name in names if is_executable(str(folder / name))]
        return cls(folder, await offload(_digests, folder, present, unless=not present))

    def describe(self, sandbox: Sandbox) -> str:
        """What a person who approves is told about them."""
        if not self.digests:
            return "No hooks run."
        where = f"{'in' if sandbox.active else 'with'} {sandbox.description}"
        return f"Hooks in {quoted(str(self.folder))}: {self}. They run {where}."

    def __str__(self) -> str:
        return ", ".join(self.digests)


def _digests(folder: Path, names: Sequence[str]) -> dict[str, str]:
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}
