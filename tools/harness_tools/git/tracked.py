"""The files that git tracks although an ignore rule covers them. ripgrep passes over those."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import FEW_ITEMS, offload
from harness_tools.workspace.paths import repository_top

# With more folders, looking into each for a new .gitignore would slow every search down.
_FEW_FOLDERS = 500
_KEPT_S = 300

_Stamp = tuple[int, int, int] | None


@dataclass(frozen=True)
class _Answer:
    """What git said, and the state of the files on which that rests."""

    paths: Sequence[str]
    stamps: Mapping[str, _Stamp]
    expires: float

    def holds(self) -> bool:
        return time.monotonic() < self.expires and _stamps(self.stamps) == self.stamps


class TrackedDespiteIgnore:
    """Remembers git's answer, and asks again when the index or an ignore file has changed."""

    def __init__(self) -> None:
        self._answer: _Answer | None = None

    async def find(self, root: Path) -> Sequence[str]:
        """Their paths from the root, as the index has them. Empty if git cannot tell."""
        if repository_top(root) is None:
            return ()
        if (known := self._answer) is not None:
            holds = await offload(known.holds, unless=len(known.stamps) <= FEW_ITEMS)
            if holds:
                return known.paths
        self._answer = await _ask(Repository(root))
        return self._answer.paths


async def _ask(repository: Repository) -> _Answer:
    # Each file is stamped before git reads it, so that a change in between is noticed next time.
    stamps: dict[str, _Stamp] = {}
    paths: list[str] = []
    try:
        stamps |= await anyio.to_thread.run_sync(_repository_stamps, repository)
        tracked = await repository.git.output("ls-files", "-z")
        stamps |= await anyio.to_thread.run_sync(_gitignore_stamps, repository.folder, tracked)
        paths = await repository.git.fields(
            "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"
        )
    except (ToolError, OSError):
        stamps[f"{repository.top}/.git"] = None  # never holds, so git is asked again
    return _Answer(paths, stamps, time.monotonic() + _KEPT_S)


def _repository_stamps(repository: Repository) -> dict[str, _Stamp]:
    own = repository.git_folder
    shared = own.parent.parent if own.parent.name == "worktrees" else own
    above = (up for up in repository.folder.parents if up.is_relative_to(repository.top))
    files = [own / "index", shared / "info/exclude", *(up / ".gitignore" for up in above)]
    return _stamps(map(str, files))


def _gitignore_stamps(root: Path, tracked: bytes) -> dict[str, _Stamp]:
    folders = {b""}
    for folder in {path.rpartition(b"/")[0] for path in tracked.split(b"\0")}:
        while folder not in folders:
            folders.add(folder)
            folder = folder.rpartition(b"/")[0]
    stamps = _stamps(os.path.join(root, os.fsdecode(folder), ".gitignore") for folder in folders)
    if len(folders) <= _FEW_FOLDERS:
        return stamps
    return {file: its for file, its in stamps.items() if its or file == f"{root}/.gitignore"}


def _stamps(files: Iterable[str]) -> dict[str, _Stamp]:
    return {file: _stamp(file) for file in files}


def _stamp(file: str) -> _Stamp:
    try:
        status = os.lstat(file)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size
