"""Reads the files that speak to the model, such as instructions, as far as the policy lets it."""

import os
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.sandbox.links import route
from harness_tools.text.encodings import detect
from harness_tools.text.quoting import quoted
from harness_tools.workspace.paths import Workspace

MAX_BYTES = 64 * 1024
MAX_ENTRIES = 1_000
"""How many files and folders are looked at in a folder of documents."""

Name = str | Path
"""A `str` was chosen by the project, and has to stay in the root. A `Path` is the user's choice."""


@dataclass(frozen=True)
class Document:
    """The text of a file, with line feeds for line ends."""

    place: Name
    """Where it really is: relative to the root, or a `Path` if it is outside."""
    text: str
    is_cut: bool


class Documents:
    """The documents of one workspace and its user. Every method may wait for the disk."""

    def __init__(
        self,
        workspace: Workspace,
        may_read: Callable[[str], bool],
        may_read_outside: Callable[[Path], bool] = lambda path: False,
    ) -> None:
        self._workspace = workspace
        self._may_read, self._may_read_outside = may_read, may_read_outside

    def exists(self, name: Name) -> bool:
        """Whether something other than a folder has this name. That includes a broken link."""
        path = self._workspace.root / name
        return os.path.lexists(path) and not os.path.isdir(path)

    def read(self, name: Name) -> Document:
        """The first `MAX_BYTES` of a file. A `ToolError` tells the user why there are none."""
        place, names = self._locate(name)
        if isinstance(place, Path):
            is_allowed = self._may_read_outside(Path(name)) and self._may_read_outside(place)
            folder, path = Workspace(Path("/")), str(place)[1:]
        else:
            is_allowed, folder, path = all(map(self._may_read, names)), self._workspace, place
        if not is_allowed:
            raise ToolError("denied", f"The policy does not allow reading {shown(name)}.")
        with folder.open(path) as file:
            data, is_cut = file.read(MAX_BYTES), bool(file.read(1))
        if (encoding := detect(data, complete=not is_cut)) is None:
            raise ToolError("invalid", f"{shown(name)} is not text.")
        text = data.removeprefix(encoding.bom).decode(encoding.codec, "replace")
        return Document(place, re.sub(r"\r\n?", "\n", text).strip(), is_cut)

    def below(self, folder: Name) -> list[Name]:
        """The Markdown files in a folder, at any depth. Raises `ToolError` if it holds too much."""
        found: list[Name] = []
        pending, entered, room = deque([folder]), set[Name](), MAX_ENTRIES
        while pending:
            outer = pending.popleft()
            if not os.path.isdir(self._workspace.root / outer):
                if str(outer).lower().endswith((".md", ".mdc")):
                    found.append(outer)
                continue
            try:
                place, _ = self._locate(outer)
                names = [] if place in entered else self._names_in(place, room + 1)
            except (ToolError, OSError):
                found.append(outer)  # to read it fails too, and says why
                continue
            entered.add(place)
            if (room := room - len(names)) < 0:
                raise ToolError("too_large", f"{shown(folder)} has over {MAX_ENTRIES:,} entries.")
            pending += (type(outer)(f"{outer}/{name}") for name in names if name[0] != ".")
        return found

    def _names_in(self, place: Name, limit: int) -> list[str]:
        with os.scandir(self._workspace.root / place) as entries:
            return sorted(entry.name for entry in islice(entries, limit))

    def _locate(self, name: Name) -> tuple[Name, list[str]]:
        """Where a name leads, and each name under which the policy knows that place."""
        if isinstance(name, Path):
            steps = [Path(step) for step in route(str(name))]
            # A link of the user's that leads through the root could be pointed anywhere from there.
            if steps and not any(step.is_relative_to(self._workspace.root) for step in steps):
                return steps[-1], []
        try:
            location = self._workspace.resolve(str(name))
        except ToolError as error:
            if error.code != "outside_root":
                raise
            raise ToolError(error.code, f"{shown(name)} leads outside the root.") from None
        return location.path, [location.path, location.alias or location.path]


def shown(name: Name) -> str:
    """A name as the model and the user are told it."""
    home = os.path.expanduser("~")
    if isinstance(name, Path) and name.is_relative_to(home):
        name = "~" / name.relative_to(home)
    return quoted(str(name))
