"""A commit's hooks. They are the repository's code, so we run them ourselves, as commands."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    offload,
)
from harness_tools.process.spawning import is_executable
from harness_tools.sandbox import Sandbox
from harness_tools.tool import Context

ChangeTracking = Callable[[Context, list[str]], AbstractAsyncContextManager[None]]
"""Records and guards what happens to the workspace in its block, as for any command."""

_NAMES = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_SHOWN_BYTES = 12_000
# As under git, a hook with no `#!` line is a shell script. Its two streams stay in order.
_AS_GIT_RUNS_IT = ("/bin/sh", "-c", 'exec "$0" "$@" 2>&1')


@dataclass(frozen=True)
class Hooks:
    """A repository's commit hooks at one moment. Two are equal if no hook has changed."""

    folder: Path
    digests: Mapping[str, str]
    """The hooks that are there, each with a hash of its content."""

    @classmethod
    async def of(cls, repository: Repository) -> Self:
        configuration = await repository.git.configuration()
        if configuration.subsections("hook"):
            raise ToolError(
                "failed", "Hooks set in git's configuration cannot be run. Ask the user to commit."
            )
        if chosen := configuration.get("core.hookspath"):
            folder = repository.top / os.path.expanduser(chosen)
        else:
            folder = await repository.shared_folder() / "hooks"
        present = [name for name in _NAMES if is_executable(str(folder / name))]
        return cls(folder, await offload(_digests, folder, present, unless=not present))

    def __str__(self) -> str:
        return ", ".join(self.digests)


def _digests(folder: Path, names: Sequence[str]) -> dict[str, str]:
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}


class HookRunner:
    """Runs the hooks of one commit in the sandbox, and tracks what they change."""

    def __init__(
        self, hooks: Hooks, sandbox: Sandbox, watching: ChangeTracking, top: Path, context: Context
    ) -> None:
        self._hooks, self._sandbox, self._top, self._context = hooks, sandbox, top, context
        self._watching = watching
        self.report: list[str] = []
        """What the model is told about the files that hooks changed."""

    async def run(
        self, name: str, *arguments: str, env: Mapping[str, str], writable: Sequence[Path] = ()
    ) -> None:
        """Run a hook if it is there. Raises `ToolError` unless it passes."""
        if name not in self._hooks.digests:
            return
        argv = [*_AS_GIT_RUNS_IT, str(self._hooks.folder / name), *arguments]
        env = {"GIT_EDITOR": ":", **env}
        with anyio.move_on_at(self._context.deadline):
            async with self._watching(self._context, self.report):
                done = await self._sandbox.run(argv, cwd=self._top, env=env, writable=writable)
            if done.code == 0:
                return
            said = (done.stdout + done.stderr)[-_SHOWN_BYTES:].decode(errors="replace").rstrip()
            raise ToolError("failed", f"The {name} hook exited with {done.code}:\n{said}")
        raise ToolError("timeout", f"The {name} hook ran out of time and was stopped.")
