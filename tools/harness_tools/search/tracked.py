"""Searches the tracked files that ripgrep's own walk passes over, by naming each to it."""

import stat
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.process.offloading import FEW_PATHS, offload
from harness_tools.search.globs import Glob
from harness_tools.search.ripgrep import FILES_AT_ONCE, Hit, RecordSplitter, opened, ripgrep
from harness_tools.search.unsearched import is_binary, is_too_large
from harness_tools.workspace.paths import MAX_DEPTH, Workspace

FindTracked = Callable[[Path], Awaitable[Sequence[str]]]
"""Gives the files under a root that git tracks although it would ignore them."""


async def tracked_hits(
    workspace: Workspace, paths: Sequence[str], options: Sequence[str], glob: Glob | None
) -> list[Hit]:
    """What a walk with these options would have found in those files."""

    def present() -> list[str]:
        found = [p for p in paths if (not glob or glob.matches(p)) and _is_file(workspace, p)]
        return [p for p in found if not ("--multiline" in options and is_too_large(workspace, p))]

    files = await offload(present, unless=len(paths) <= FEW_PATHS)
    if "--files" in options:
        return [(path, 1) for path in files]
    hits: list[Hit] = []
    for first in range(0, len(files), FILES_AT_ONCE):
        records = RecordSplitter()
        with opened(workspace, files[first : first + FILES_AT_ONCE]) as (folder, names):
            if not names:
                continue
            async with ripgrep(workspace.root, options, list(names), folder) as output:
                async for chunk in output:
                    hits += [(names[name], found) for name, found in records.hits(chunk, options)]
    # ripgrep skips a binary file only if it has found that file itself.
    return await offload(
        lambda: [hit for hit in hits if not is_binary(workspace, hit[0])], unless=not hits
    )


def _is_file(workspace: Workspace, path: str) -> bool:
    """Whether a regular file is there, behind no link. A command may have written the index."""
    names = path.lower().split("/")
    if len(names) > MAX_DEPTH + 1 or not {"", ".", "..", ".git"}.isdisjoint(names):
        return False
    with suppress(ToolError):
        return (status := workspace.status(path)) is not None and stat.S_ISREG(status.st_mode)
    return False
