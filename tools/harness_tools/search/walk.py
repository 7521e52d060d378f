"""Goes through the files that git does not ignore, always in the same order."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import anyio

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.search.globs import Glob
from harness_tools.search.ripgrep import RecordSplitter, ripgrep
from harness_tools.tool import Context
from harness_tools.workspace.ignores import Ignores
from harness_tools.workspace.paths import MAX_DEPTH

Hit = tuple[str, int]
"""A file, and how many results it holds."""

# Past this many results, a sorted walk that stops at the end of the page beats a parallel one.
_MAX_UNSORTED = 20_000
# One huge file says nothing about how dense the results are elsewhere.
_MAX_WEIGHT = 200


class Walk:
    """The files at or under one path that git does not ignore, as ripgrep finds them."""

    def __init__(self, context: Context, path: str) -> None:
        self._workspace = workspace = context.workspace
        self._may_read = context.may_read
        start = workspace.resolve(path)
        self.start = start.path
        self._status = workspace.status(self.start)
        self.is_folder = self._status is not None and stat.S_ISDIR(self._status.st_mode)
        self.action = context.action(Category.READ, start, surveys=self.is_folder)
        self._is_incomplete = False

    def check_start(self) -> None:
        """Raise `ToolError` if the start cannot be searched.

        Call it after the decision, so that it reveals nothing about a denied path.
        """
        if ".git" in self.start.lower().split("/"):
            raise ToolError("denied", "Git's own files are not looked through. Use the git tools.")
        if not self.is_folder:
            self._workspace.open(self.start).close()  # names what is missing, or not a file

    async def glob(self, text: str | None) -> Glob | None:
        if text is None or not self.is_folder:
            return None
        return await anyio.to_thread.run_sync(Glob, text, self.start)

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
            await self._walk([*options, "--sort=path"], glob, lambda batch: all(map(take, batch)))

    async def each_file(self, visit: Callable[[str], None]) -> None:
        """Call `visit` with each file, in no particular order."""

        def take(batch: list[Hit]) -> bool:
            for path, _ in batch:
                visit(path)
            return True

        await self._walk(["--files"], None, take)

    async def finds_any(self, glob: Glob) -> bool:
        """Whether the glob selects a file that may be read."""
        return not await self._walk(
            ["--files"], glob, lambda batch: not any(self._may_read(path) for path, _ in batch)
        )

    async def _walk(
        self, options: Sequence[str], glob: Glob | None, take: Callable[[list[Hit]], bool]
    ) -> bool:
        """Offer batches of hits until `take` returns false. Returns whether all were taken."""
        ignoring, is_ignored = self._ignoring()
        everything = [*options, *ignoring, *(glob.ripgrep_options if glob else ())]
        records = RecordSplitter()

        def offer(chunk: bytes) -> bool:
            if "--count" in options:
                batch = [(path, int(number)) for path, number in records.lines(chunk)]
            else:
                batch = [(path, 1) for path in records.names(chunk)]
            shallow = [hit for hit in batch if hit[0].count("/") <= MAX_DEPTH]
            self._is_incomplete |= len(shallow) < len(batch)
            batch = shallow
            if glob and not glob.is_left_to_ripgrep:
                batch = [hit for hit in batch if glob.matches(hit[0])]
            if is_ignored:
                batch = [hit for hit in batch if not is_ignored(hit[0])]
            return take(batch)

        async with ripgrep(self._workspace.root, everything, [self.start]) as output:
            async for chunk in output:
                if not await offload(offer, chunk, unless=chunk.count(0) <= FEW_ITEMS):
                    return False
        self._is_incomplete |= output.code == 2
        return True

    def _ignoring(self) -> tuple[list[str], Callable[[str], bool] | None]:
        """Options for ripgrep, and a test for the ignored files that those let through."""
        options = ["--hidden", "--no-ignore-dot", "--glob=!.git"]
        root = self._workspace.root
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
