"""Runs the git program so that it runs nothing of the repository's."""

import os
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.process import Completed, find_program, run_program

_INHERITED = ("HOME", "PATH", "XDG_CONFIG_HOME")
_INERT = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "safe.bareRepository": "explicit",
}


class Git:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def output(self, *arguments: str) -> bytes:
        """What a git command prints. Raises `ToolError` if it fails."""
        filters = await self._run(
            _INERT, "config", "-z", "--name-only", "--get-regexp", r"^filter\."
        )
        # Status and diff run clean filters, which are programs named by the repository.
        settings = _INERT | {os.fsdecode(key): "" for key in filters.stdout.split(b"\0") if key}
        done = await self._run(settings, *arguments)
        if done.code != 0:
            raise ToolError("failed", f"git says: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    async def _run(self, settings: dict[str, str], *arguments: str) -> Completed:
        program = find_program("git", self._folder)
        if program is None:
            raise ToolError("failed", "git is not installed. Ask the user to install it.")
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
        env["GIT_CONFIG_COUNT"] = str(len(settings))
        for index, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return await run_program([program, *arguments], cwd=self._folder, env=env)
