"""Goes through the files that git tracks or does not ignore, always in the same order."""

import heapq
import os
import re
import stat
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import anyio

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.process.tasks import background_tasks
from harness_tools.search.globs import Glob
from harness_tools.search.ripgrep import Hit, RecordSplitter, ripgrep
from harness_tools.search.tracked import FindTracked, tracked_hits
from harness_tools.text.quoting import quoted
from harness_tools.tool import Context
from harness_tools.workspace.ignores import Ignores
from harness_tools.workspace.paths import MAX_DEPTH, Location, Workspace
from harness_tools.workspace.sources import locate

# Past this many results, a sorted walk that stops at the end of the page beats a parallel one.
_MAX_UNSORTED = 20_000
# One huge file says nothing about how dense the results are elsewhere.
_MAX_WEIGHT = 200
_NOT_A_NAME = re.compile(r"[*?{\\]|^!|^\.\.$|^$")


class Walk:
    """The files at or under one path that git tracks or does not ignore, or else all of them.

    Outside the root it takes all: a library often lies in a folder that somebody ignores.
    """

    def __init__(
        self,
        context: Context,
        find_tracked: FindTracked,
        path: str,
        glob: str | None = None,
        *,
        ignored: bool = False,
    ) -> None:
        source = locate(context.workspace, context.tool, path, surveys=True)
        self.workspace, self.is_outside = source.workspace, source.is_outside
        self._root = context.workspace.root
        self._may_read, self._find_tracked = context.may_read, find_tracked
        self.enters_ignored = ignored or self.is_outside
        self.start, self.action, self._glob = source.path, source.action, glob
        self.detour = ""
        """The line of a result that says where a link in the glob has led."""
        start = Location(self.start, self.action.alias)
        if glob and not self.is_outside and (beyond := _past_links(self.workspace, start, glob)):
            start, self._glob = beyond
            self.detour = f"\n[{quoted(start.alias or path)} leads to {quoted(start.path)}.]"
            self.start, self.action = start.path, context.action(Category.READ, start, surveys=True)
        self.is_folder = self.action.surveys
        self._is_incomplete = False
        self._known_tracked: set[str] | None = None

    def check_start(self) -> None:
        """Raise `ToolError` if the start cannot be searched.

        Call it after the decision, so that it reveals nothing about a denied path.
        """
        if ".git" in self.start.lower().split("/"):
            raise ToolError("denied", "Git's own files are not looked through. Use the git tools.")
        if self.is_folder:  # ripgrep would follow a link that has taken its place meanwhile
            status = self.workspace.status(self.start)
            self.is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if not self.is_folder:
            self.workspace.open(self.start).close()  # names what is missing, or not a file

    async def glob(self) -> Glob | None:
        if self._glob is None or not self.is_folder:
            return None
        return await anyio.to_thread.run_sync(Glob, self._glob, self.start)

    @property
    def caveat(self) -> str:
        """The closing line of a result for which something was left out."""
        if not self._is_incomplete:
            return ""
        return (
            "\n[Incomplete: some files or folders could not be opened, "
            f"or are nested over {MAX_DEPTH} deep.]"
        )

    async def in_order(
        self, options: Sequence[str], glob: Glob | None, take: Callable[[Hit], bool]
    ) -> None:
        """Offer each hit, in the order of the paths, for as long as `take` returns true.

        ripgrep sorts only on one thread. So it first runs on all of them and we sort what it
        finds, unless it finds too much.
        """
        hits: list[Hit] = []
        weight = 0

        def gather(batch: list[Hit]) -> bool:
            nonlocal weight
            hits.extend(batch)
            weight += sum(min(results, _MAX_WEIGHT) for _, results in batch)
            return weight < _MAX_UNSORTED

        if await self._walk(options, glob, gather):
            await offload(
                lambda: all(map(take, sorted(hits, key=_as_ripgrep_sorts))),
                unless=len(hits) <= FEW_ITEMS,
            )
        else:
            await self._walk_sorted(options, glob, take)

    async def each_file(self, visit: Callable[[str], None]) -> None:
        """Call `visit` with each file, in no particular order."""

        def take(batch: list[Hit]) -> bool:
            for path, _ in batch:
                visit(path)
            return True

        await self._walk(["--files"], None, take)

    async def files(self, *, at_most: int) -> set[str] | None:
        """All files, or None if there are too many."""
        found: set[str] = set()

        def take(batch: list[Hit]) -> bool:
            found.update(path for path, _ in batch)
            return len(found) <= at_most

        return found if await self._walk(["--files"], None, take) else None

    async def finds_any(self, glob: Glob) -> bool:
        """Whether the glob selects a file that may be read."""
        return not await self._walk(
            ["--files"], glob, lambda batch: not any(self._may_read(path) for path, _ in batch)
        )

    async def _walk(
        self, options: Sequence[str], glob: Glob | None, take: Callable[[list[Hit]], bool]
    ) -> bool:
        """Offer batches of hits until `take` returns false. Returns whether all were taken."""
        if not (tracked := await self._tracked()):
            return await self._stream(options, glob, take, tracked)
        async with background_tasks() as tasks:
            named = tasks.start_soon(tracked_hits, self.workspace, list(tracked), options, glob)
            if not await self._stream(options, glob, take, tracked):
                return False
            hits = await named
        return await offload(take, hits, unless=len(hits) <= FEW_ITEMS)

    async def _walk_sorted(
        self, options: Sequence[str], glob: Glob | None, take: Callable[[Hit], bool]
    ) -> None:
        tracked = await self._tracked()
        waiting = await tracked_hits(self.workspace, list(tracked), options, glob)
        waiting.sort(key=_as_ripgrep_sorts)

        def merge(batch: list[Hit]) -> bool:
            last = _as_ripgrep_sorts(batch[-1]) if batch else b""
            due = waiting[: bisect_right(waiting, last, key=_as_ripgrep_sorts)]
            del waiting[: len(due)]
            return all(map(take, heapq.merge(batch, due, key=_as_ripgrep_sorts)))

        if await self._stream([*options, "--sort=path"], glob, merge, tracked):
            await offload(all, map(take, waiting), unless=len(waiting) <= FEW_ITEMS)

    async def _tracked(self) -> set[str]:
        """The files under the start that git tracks although an ignore rule covers them."""
        if self.enters_ignored or not self.is_folder:
            return set()
        if self._known_tracked is None:
            prefix = "" if self.start == "." else f"{self.start}/"
            everywhere = await self._find_tracked(self._root)
            self._known_tracked = {path for path in everywhere if path.startswith(prefix)}
        return self._known_tracked

    async def _stream(
        self,
        options: Sequence[str],
        glob: Glob | None,
        take: Callable[[list[Hit]], bool],
        tracked: set[str],
    ) -> bool:
        """As `_walk`, for what ripgrep finds by itself. It may find some of `tracked` too."""
        ignoring, is_ignored = self._ignoring()
        everything = [*options, *ignoring, *(glob.ripgrep_options if glob else ())]
        records = RecordSplitter()

        def offer(chunk: bytes) -> bool:
            batch = records.hits(chunk, options)
            shallow = [hit for hit in batch if hit[0].count("/") <= MAX_DEPTH]
            self._is_incomplete |= len(shallow) < len(batch)
            batch = [hit for hit in shallow if hit[0] not in tracked]
            if glob and not glob.is_left_to_ripgrep:
                batch = [hit for hit in batch if glob.matches(hit[0])]
            if is_ignored:
                batch = [hit for hit in batch if not is_ignored(hit[0])]
            return take(batch)

        async with ripgrep(self._root, everything, [self.start], self.workspace.root) as output:
            async for chunk in output:
                if not await offload(offer, chunk, unless=chunk.count(0) <= FEW_ITEMS):
                    return False
        self._is_incomplete |= output.code == 2
        return True

    def _ignoring(self) -> tuple[list[str], Callable[[str], bool] | None]:
        """Options for ripgrep, and a test for the ignored files that those let through."""
        options = ["--hidden", "--no-ignore-dot", "--glob=!.git"]
        if self.enters_ignored:
            return [*options, "--no-ignore"], None
        root = self._root
        if any(os.path.lexists(folder / ".git") for folder in (root, *root.parents)):
            return options, None
        options.append("--no-require-git")
        if not any(os.path.lexists(folder / ".gitignore") for folder in root.parents):
            return options, None
        # With no repository to end at, ripgrep obeys every .gitignore up to `/`, or none above
        # where it starts. So those between the root and the start are left to us.
        options.append("--no-ignore-parent")
        if self.start == "." or not self.is_folder:
            return options, None
        ignores = Ignores(root)
        return options, None if ignores.match(f"{self.start}/") else ignores.match


def _past_links(workspace: Workspace, start: Location, glob: str) -> tuple[Location, str] | None:
    """Where the last linked folder that a glob begins with leads, and the rest of the glob."""
    *folders, _ = names = glob.removeprefix("./").split("/")
    given, reached, beyond = start.alias or start.path, start.path, None
    with suppress(ToolError):  # a link that leads outside is skipped like any other
        for depth, name in enumerate(folders[:MAX_DEPTH], 1):
            if _NOT_A_NAME.search(name):
                break
            location = workspace.resolve(given := f"{given}/{name}")
            status = workspace.status(location.path)
            if status is None or not stat.S_ISDIR(status.st_mode):
                break
            if os.path.islink(workspace.root / reached / name):
                beyond = location, "./" + ("/".join(names[depth:]) or "**")
            reached = location.path
    return beyond


def _as_ripgrep_sorts(hit: Hit) -> bytes:
    return hit[0].replace("/", "\0").encode(errors="surrogateescape")


@contextmanager
def in_time(context: Context) -> Iterator[None]:
    with anyio.move_on_at(context.deadline):
        yield
        return
    raise ToolError(
        "timeout", "Time ran out, so the search is incomplete. Narrow it with `path` or a glob."
    )
