"""Goes through the files that git does not ignore, always in the same order."""

import os
import re
import stat
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager

import anyio

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.search.globs import Glob
from harness_tools.search.ripgrep import ripgrep
from harness_tools.streaming import Output
from harness_tools.tool import Context

Hit = tuple[str, int]
"""A file, and how many results it holds."""

_NAME = re.compile(r"\./([^\0]*)\0()")
_NAME_AND_LINE = re.compile(r"\./([^\0]*)\0([^\n]*)\n")
# Past this many results, a sorted walk that stops at the end of the page beats a parallel one.
_FLOOD = 20_000
# One huge file says nothing about how dense the results are elsewhere.
_MAX_WEIGHT = 200


class Walk:
    def __init__(self, context: Context, path: str) -> None:
        self._workspace = workspace = context.workspace
        start = workspace.resolve(path)
        self.start = start.path
        self._status = workspace.status(self.start)
        self.is_folder = self._status is not None and stat.S_ISDIR(self._status.st_mode)
        self.action = context.action(Category.READ, start, surveys=self.is_folder)
        self._met_errors = False

    def check_start(self) -> None:
        """To be called after the decision, so that it tells nothing about a denied path."""
        if ".git" in self.start.lower().split("/"):
            raise ToolError("denied", "Git's own files are not looked through. Use the git tools.")
        if not self.is_folder:
            self._workspace.open(self.start).close()  # names what is missing, or not a file

    def glob(self, text: str | None) -> Glob | None:
        return Glob(text, self.start) if text is not None and self.is_folder else None

    @property
    def caveat(self) -> str:
        """The closing line of a result for which something could not be opened."""
        return "\n[Incomplete: some files or folders could not be opened.]" * self._met_errors

    async def in_order(
        self, options: Sequence[str], glob: Glob | None, take: Callable[[Hit], bool]
    ) -> None:
        """Offer each hit, in the order of the paths, for as long as `take` returns true.

        ripgrep sorts only on one thread. So it first runs on all of them and we sort what it
        finds, unless that turns out to be a flood.
        """
        hits: list[Hit] = []
        weight = 0

        def gather(hit: Hit) -> bool:
            nonlocal weight
            hits.append(hit)
            weight += min(hit[1], _MAX_WEIGHT)
            return weight < _FLOOD

        if await self.in_any_order(options, glob, gather):
            all(map(take, sorted(hits, key=lambda hit: os.fsencode(hit[0].replace("/", "\0")))))
        else:
            await self.in_any_order([*options, "--sort=path"], glob, take)

    async def in_any_order(
        self, options: Sequence[str], glob: Glob | None, take: Callable[[Hit], bool]
    ) -> bool:
        """Returns whether the walk came to its end."""
        everything = [*options, *self._ignoring(), *(glob.ripgrep_options if glob else ())]
        async with ripgrep(self._workspace.root, everything, [self.start]) as output:
            records = Records(output, with_lines="--count" in options)
            async for batch in records:
                for path, number in batch:
                    if (glob is None or glob.matches(path)) and not take((path, int(number or 1))):
                        return False
        self._met_errors = output.code == 2
        return True

    def _ignoring(self) -> list[str]:
        options = ["--hidden", "--no-ignore-dot", "--glob=!.git"]
        root = self._workspace.root
        if any(os.path.lexists(folder / ".git") for folder in (root, *root.parents)):
            return options
        # With no repository to end at, ripgrep would obey every .gitignore up to `/`.
        return [*options, "--no-require-git", *["--no-ignore-parent"] * (self.start == ".")]


class Records:
    """ripgrep's output in batches of a path and what follows it. A name may hold a newline."""

    def __init__(self, output: Output, *, with_lines: bool) -> None:
        self._output, self._rest = output, ""
        self._undecoded = b""
        self._record, self._end = (_NAME_AND_LINE, b"\n") if with_lines else (_NAME, b"\0")

    def __aiter__(self) -> AsyncIterator[list[tuple[str, str]]]:
        return self

    async def __anext__(self) -> list[tuple[str, str]]:
        whole, end, self._undecoded = (self._undecoded + await anext(self._output)).rpartition(
            self._end
        )
        text, batch, position = self._rest + os.fsdecode(whole + end), [], 0
        while record := self._record.match(text, position):
            batch.append((record[1], record[2]))
            position = record.end()
        self._rest = text[position:]
        return batch


@contextmanager
def in_time(context: Context) -> Iterator[None]:
    with anyio.move_on_at(context.deadline):
        yield
        return
    raise ToolError(
        "timeout", "Time ran out, so the search is incomplete. Narrow it with `path` or a glob."
    )
