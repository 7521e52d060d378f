"""What the code in a harness's folder is handed, and what it gives back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Protocol, cast

from harness_manifests.reports import Report

SERVER_NAME = "bridge"
TOKEN_VARIABLE = "HARNESS_BRIDGE_TOKEN"
"""Holds the bearer token. Configuration names the variable, so no file or argv holds the value."""

Auth = Literal["signed_in", "signed_out", "unknown"]


class RecipeError(Exception):
    """A launch cannot be planned. The message names the cause and the next step."""


@dataclass(frozen=True)
class Output:
    code: int
    stdout: str
    stderr: str


class Program(Protocol):
    """The harness's installed program. It runs in an empty folder, under a deadline."""

    async def __call__(
        self, *arguments: str, env: Mapping[str, str] | None = None, stdin: str | None = None
    ) -> Output: ...


@dataclass(frozen=True, kw_only=True)
class Launch:
    prompt: str
    briefing: str
    """Tells the model where the workspace is and what the project's rules are."""
    model: str | None
    url: str
    """The bridge, on loopback."""
    private: Path
    """A folder for this run alone, kept between its turns."""
    cwd: Path
    """An empty folder inside `private`, where the harness starts."""
    environment: Mapping[str, str] = field(repr=False)
    """The user's, with `TOKEN_VARIABLE` added."""
    session: str | None
    """The harness's own id of the conversation to resume."""

    @property
    def user_home(self) -> Path:
        return Path(self.environment.get("HOME") or Path.home())

    def write(self, name: str, text: str) -> Path:
        """Put a file into the private folder."""
        path = self.private / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8")
        return path


@dataclass(frozen=True)
class Plan:
    arguments: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    stdin: str


class Parser(Protocol):
    """Reads the event stream of one turn."""

    def feed(self, event: dict[str, Any]) -> Iterable[Report]: ...


class Adapter(Protocol):
    async def plan(self, launch: Launch, program: Program) -> Plan:
        """Write the harness's private configuration, and say how to start it."""

    def parser(self) -> Parser: ...

    async def auth(self, program: Program) -> Auth: ...

    async def models(self, program: Program) -> list[str]: ...


def adapter(harness: str) -> Adapter:
    return cast(Adapter, import_module(f"{__package__}.{harness}"))
