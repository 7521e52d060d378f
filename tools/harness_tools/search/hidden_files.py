"""Counts the files that a search leaves out.

Counting the hidden files that match would let a model spell out a secret, guess by guess. So the
count comes from a walk that knows nothing of the pattern.
"""

import anyio

from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.search.globs import Glob
from harness_tools.search.walk import Walk
from harness_tools.tool import Context

# In a large tree that walk costs more than the search, so its result is cached.
_LARGE_TREE = 1_000
_KEPT_S = 300


class HiddenFileCounter:
    """Counts the files under a folder that the policy hides. Large trees are cached."""

    def __init__(self) -> None:
        self._recent: dict[tuple[str, bool], tuple[float, list[str]]] = {}

    async def count(self, context: Context, walk: Walk, glob: Glob | None) -> int:
        now = anyio.current_time()
        self._recent = {key: kept for key, kept in self._recent.items() if kept[0] > now}
        recent = self._recent.get((walk.start, walk.enters_ignored))
        _, paths = recent or (now, await self._find(context, walk))
        if glob is None:
            return len(paths)
        return await offload(lambda: sum(map(glob.matches, paths)), unless=len(paths) <= FEW_ITEMS)

    async def _find(self, context: Context, walk: Walk) -> list[str]:
        hidden: list[str] = []
        files = 0

        def note(path: str) -> None:
            nonlocal files
            files += 1
            if not context.may_read(path):
                hidden.append(path)

        await walk.each_file(note)
        if files > _LARGE_TREE:
            self._recent[walk.start, walk.enters_ignored] = anyio.current_time() + _KEPT_S, hidden
        return hidden
