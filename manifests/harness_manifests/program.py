"""A harness's installed program, as the code in its folder sees it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class ProgramOutput:
    """The exit code and output of a program that has ended."""

    code: int
    stdout: str
    stderr: str

    @property
    def excerpt(self) -> str:
        """The end of what it printed, for an error message."""
        return (self.stderr.strip() or self.stdout.strip())[-500:] or "nothing"


class Program(Protocol):
    """A harness's installed program. Calling it runs it."""

    @property
    def cwd(self) -> Path:
        """Where it runs: an empty folder, inside a private one."""

    @property
    def environment(self) -> Mapping[str, str]:
        """The user's environment variables."""

    async def __call__(
        self, *arguments: str, env: Mapping[str, str] | None = None, stdin: str | None = None
    ) -> ProgramOutput:
        """Run it to its end, under a deadline. `env` replaces the whole environment."""


def user_folder(environment: Mapping[str, str], variable: str, default: str = "") -> Path:
    """The folder that `variable` names, or else `default` in the user's home."""
    if chosen := environment.get(variable):
        return Path(chosen).absolute()
    return Path(environment.get("HOME") or Path.home(), default)


def without_colours(text: str) -> str:
    """`text` without the terminal's colour and cursor codes."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
