"""The difference between two states of a repository, without what may not be read."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from harness_tools.git import lfs
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.results import clip, count
from harness_tools.text.paging import Page
from harness_tools.text.quoting import as_in_git_output, quoted

# Only git's plumbing is used. `git diff` obeys settings that change its format, and it takes the
# index's lock from under the user's own git.
_OPTIONS = (
    *("--relative", "--find-renames", "-l0", "--no-ext-diff", "--no-textconv"),
    SUBMODULES_UNENTERED,
)
_HEADINGS = (b"diff --", b"* Unmerged path ")
_MAX_LINE = 2_000
_MAX_HEADING = 40_000


@dataclass(frozen=True, slots=True)
class _Pair:
    """A changed file's path before and after. The two differ for a rename."""

    old: str
    new: str

    @property
    def headings(self) -> set[bytes]:
        """The lines that can begin this pair's part of a patch."""
        old, new = as_in_git_output(f"a/{self.old}"), as_in_git_output(f"b/{self.new}")
        usual = f"diff --git {old} {new}"
        return {os.fsencode(usual), os.fsencode(f"* Unmerged path {self.new}")}

    def __str__(self) -> str:
        return " -> ".join(map(quoted, dict.fromkeys((self.old, self.new))))


_Changes = dict[_Pair, tuple[str, str]]


class Comparison:
    """One git diff, from which the files that the policy hides are left out."""

    def __init__(
        self, repository: Repository, may_read: Callable[[str], bool], command: Sequence[str]
    ) -> None:
        """`command` is `diff-files`, `diff-index` or `diff-tree`, with what it is to compare."""
        self._git, self._may_read = repository.git, may_read
        self._folder, self._plain_command = repository.folder, command
        self._command = [command[0], *_OPTIONS, *command[1:]]

    async def write(self, page: Page, paths: Sequence[str], *, stat: bool = False) -> int:
        """Add the patch or its summary to `page`. Returns how many files were left out."""
        changes = await self._changes(paths)
        # Git finds no rename whose other end is outside `paths`.
        everything = {} if list(paths) == ["."] else await self._changes(["."])
        is_small = len(changes) + len(everything) <= FEW_ITEMS
        hidden = await offload(self._hidden_pairs, changes, everything, unless=is_small)
        touched = await self._merely_touched(changes, paths) if stat or hidden else set()
        touched |= await self._touched_in_lfs(changes)
        shown = await offload(_without, changes, hidden | touched, unless=is_small)
        hidden -= touched
        if shown and stat:
            await offload(lambda: all(map(page.add, _summary(shown))), unless=is_small)
        elif shown:
            # Paths cannot select the parts: `a` also names `a/.env`, once `a` is a folder.
            wanted = await offload(lambda: _headings(shown) - _headings(hidden), unless=is_small)
            await self._write_patch(page, paths, wanted)
        return len(hidden)

    async def hides(self, path: str) -> bool:
        """Whether a path is one end of a rename whose other end may not be read."""
        changes = await self._changes(["."])
        return path in await offload(self._hidden_paths, changes, unless=len(changes) <= FEW_ITEMS)

    def _hidden_pairs(self, changes: _Changes, others: _Changes) -> set[_Pair]:
        paths = self._hidden_paths([*changes, *others])
        return {pair for pair in changes if not paths.isdisjoint((pair.old, pair.new))}

    def _hidden_paths(self, pairs: Iterable[_Pair]) -> set[str]:
        ends = ({pair.old, pair.new} for pair in pairs)
        return {path for both in ends if not all(map(self._may_read, both)) for path in both}

    async def _changes(self, paths: Sequence[str]) -> _Changes:
        """The changed files, each with its counts of added and removed lines.

        Unlike a list of names, this skips text files whose timestamp alone has changed.
        """
        fields = await self._git.fields(*self._command, "--numstat", "-z", "--", *paths)
        return await offload(_parse_numstat, fields, unless=len(fields) <= FEW_ITEMS)

    async def _merely_touched(self, changes: _Changes, paths: Sequence[str]) -> set[_Pair]:
        """The binary files whose timestamp alone has changed. Git lists them without a patch."""
        binary = [pair for pair, (added, _) in changes.items() if added == "-"]
        if not binary or self._command[0] == "diff-tree":
            return set()
        is_small = len(binary) <= FEW_ITEMS
        absent = await offload(_headings, binary, unless=is_small)

        def note(line: bytes) -> bool:
            absent.discard(line)
            return True

        await self._each_line(paths, note)
        return await offload(lambda: {p for p in binary if p.headings <= absent}, unless=is_small)

    async def _touched_in_lfs(self, changes: _Changes) -> set[_Pair]:
        if self._command[0] == "diff-tree" or "--cached" in self._command:
            return set()
        paths = [pair.new for pair in changes]
        same = await lfs.merely_touched(self._git, self._folder, paths, self._plain_command)
        return {_Pair(path, path) for path in same}

    async def _write_patch(self, page: Page, paths: Sequence[str], wanted: set[bytes]) -> None:
        showing = False

        def show(line: bytes) -> bool:
            nonlocal showing
            if line.startswith(_HEADINGS):
                showing = line in wanted
            return not showing or page.add(_readable(line))

        await self._each_line(paths, show)

    async def _each_line(self, paths: Sequence[str], take: Callable[[bytes], bool]) -> None:
        """Offer the patch for as long as `take` returns true. Every line of a file has a mark
        before it, so none can pass for a heading."""
        unfinished = b""
        async with self._git.stream(*self._command, "--patch", "--", *paths) as output:
            async for chunk in output:
                *lines, unfinished = (unfinished[:_MAX_HEADING] + chunk).split(b"\n")
                if not await offload(all, map(take, lines), unless=len(lines) <= FEW_ITEMS):
                    return


def _parse_numstat(output: list[str]) -> _Changes:
    changes, fields = {}, iter(output)
    for record in fields:
        added, removed, path = record.split("\t", 2)
        pair = _Pair(path, path) if path else _Pair(next(fields), next(fields))
        changes[pair] = added, removed
    return changes


def _without(changes: _Changes, unwanted: set[_Pair]) -> _Changes:
    return {pair: size for pair, size in changes.items() if pair not in unwanted}


def _headings(pairs: Iterable[_Pair]) -> set[bytes]:
    return {heading for pair in pairs for heading in pair.headings}


def _readable(line: bytes) -> str:
    text = line.decode(errors="replace")
    return text if len(line) <= _MAX_LINE else f"{clip(text, _MAX_LINE)} [line cut]"


def _summary(changes: _Changes) -> list[str]:
    counted = [size for size in changes.values() if size[0] != "-"]
    added, removed = (sum(int(size[side]) for size in counted) for side in (0, 1))
    return [
        f"{count(len(changes), 'file')}: +{added} -{removed}",
        *(
            f"{pair} | {'binary' if plus == '-' else f'+{plus} -{minus}'}"
            for pair, (plus, minus) in changes.items()
        ),
    ]
