"""Names what git skips silently, so that an empty result does not mislead."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from harness_tools.git.porcelain import read_state
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.text.quoting import quoted
from harness_tools.tool import Context


def why_empty(context: Context, paths: Iterable[str]) -> str:
    """A closing line, if one of these paths could not have given a result."""
    status = context.workspace.status
    for path in filter(context.may_read, paths):
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            if status(f"{folder}/.git"):
                return f"\n[{quoted(folder)} is a repository of its own, which is not entered.]"
        if status(path) is None:
            return f"\n[{quoted(path)} does not exist. Name files or folders, not globs.]"
    return ""


async def changed_submodules(repository: Repository) -> list[str]:
    """The submodules that have uncommitted changes.

    Each is asked in a process of our own, in which its own filters are switched off.
    """
    changed = []
    for folder in await _submodules(repository):
        inner = Repository(folder, repository.root)
        if (await read_state(inner)).items or await changed_submodules(inner):
            changed.append(str(folder.relative_to(repository.folder)))
    return changed


async def _submodules(repository: Repository) -> list[Path]:
    if not (repository.top / ".gitmodules").exists():
        return []
    entries = await repository.git.fields("ls-files", "-z", "--stage")
    return await offload(_checked_out, repository, entries, unless=len(entries) <= FEW_ITEMS)


def _checked_out(repository: Repository, entries: Iterable[str]) -> list[Path]:
    paths = {entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")}
    folders = (repository.folder / path for path in sorted(paths))
    return [f for f in folders if f.resolve() == f and os.path.exists(f / ".git")]
