"""A harness's installed program, as the code in its folder is handed it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class ProgramOutput:
    code: int
    stdout: str
    stderr: str

    @property
    def last_words(self) -> str:
        """For an error message."""
        return (self.stderr.strip() or self.stdout.strip())[-500:] or "nothing"


class Program(Protocol):
    @property
    def cwd(self) -> Path:
        """An empty folder, inside a private one."""

    @property
    def environment(self) -> Mapping[str, str]:
        """The user's."""

    async def __call__(
        self, *arguments: str, env: Mapping[str, str] | None = None, stdin: str | None = None
    ) -> ProgramOutput:
        """Run it to its end, under a deadline. `env` replaces the whole environment."""


def user_folder(environment: Mapping[str, str], variable: str, default: str = "") -> Path:
    """The folder that `variable` names, or else `default` in the user's home."""
    if chosen := environment.get(variable):
        return Path(chosen).absolute()
    return Path(environment.get("HOME") or Path.home(), default)
