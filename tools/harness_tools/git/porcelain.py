"""Reads `git status --porcelain=v2`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)

# Left to itself, git would look into each submodule, and run that one's filters.
SUBMODULES_UNENTERED = "--ignore-submodules=dirty"
UNCHANGED, UNTRACKED = ".", "?"
FIELDS_BEFORE_PATH = {"1": 8, "2": 9, "u": 10, "?": 1}


@dataclass(frozen=True, slots=True)
class StatusEntry:
    """One changed or untracked path, with git's status letters for the index and the file."""

    path: str
    staged: str
    unstaged: str
    in_conflict: bool = False
    source: str | None = None
    """The path that it was renamed from."""


@dataclass(frozen=True)
class WorktreeStatus:
    """What `git status` reports: the branch and the changed paths."""

    branch: dict[str, str] = field(default_factory=dict)
    """`oid` and `head`, and perhaps `upstream` and `ab`."""
    items: list[StatusEntry] = field(default_factory=list)


async def read_state(repository: Repository, paths: Sequence[str] = (".",)) -> WorktreeStatus:
    options = ["--porcelain=v2", "-z", "--branch", "--renames", "--untracked-files=all"]
    fields = await repository.git.fields("status", *options, SUBMODULES_UNENTERED, "--", *paths)
    return await offload(_parse, fields, len(repository.prefix), unless=len(fields) <= FEW_ITEMS)


def _parse(output: list[str], skipped: int) -> WorktreeStatus:
    state, fields = WorktreeStatus(), iter(output)
    for record in fields:
        kind = record[0]
        if kind == "#":
            key, _, value = record.removeprefix("# branch.").partition(" ")
            state.branch[key] = value
            continue
        path = record.split(" ", FIELDS_BEFORE_PATH[kind])[-1][skipped:]
        codes = (UNCHANGED, UNTRACKED) if kind == UNTRACKED else (record[2], record[3])
        source = next(fields)[skipped:] if kind == "2" else None
        state.items.append(StatusEntry(path, *codes, in_conflict=kind == "u", source=source))
    return state
