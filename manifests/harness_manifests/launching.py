"""What a recipe is handed, and the plan that it gives back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from harness_manifests.reports import Report

SERVER_NAME = "bridge"
TOKEN_VARIABLE = "HARNESS_BRIDGE_TOKEN"
"""Holds the bearer token. Configuration names the variable, so no file or argv holds the value."""
CALL_TIMEOUT_S = 3600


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
    cache: Path
    """A folder for what depends only on the installed program. The harness cannot see it."""
    session: str | None
    """The harness's own id of the conversation to resume."""
    written: list[Path] = field(default_factory=list)

    def write(self, name: str, text: str) -> Path:
        """Put a file into the private folder for this turn only, since it may quote a key."""
        path = self.private / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # the harness may have left a link here
        path.touch(mode=0o600)
        self.written.append(path)
        path.write_text(text, encoding="utf-8")
        return path


class Parser(Protocol):
    """Reads the output of one turn."""

    def feed(self, event: dict[str, Any]) -> Iterable[Report]: ...

    def explain(self, stderr: str) -> Iterable[Report]:
        """Say why the harness ended with no result, if that can be told."""


@dataclass(frozen=True)
class LaunchPlan:
    arguments: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    stdin: str
    parser: Parser


def make_project_root(folder: Path) -> None:
    """Make an empty git repository, at which a search upwards for project files ends."""
    for name in ("objects", "refs"):
        (folder / ".git" / name).mkdir(parents=True, exist_ok=True)
    if not (head := folder / ".git" / "HEAD").exists():
        head.write_text("ref: refs/heads/main\n")
