"""Reads and builds git's trees and commits, without touching the index, a file or a ref."""

import os
import secrets
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from harness_tools.git.basis import details
from harness_tools.git.program import Git, nul_separated, without_userinfo
from harness_tools.git.repository import Repository, as_parents
from harness_tools.git.staging import borrow_objects, scratch_folder
from harness_tools.process.offloading import FEW_ITEMS, offload

SUBMODULE, LINK = "160000", "120000"
_ABSENT = "000000"
# Each of these would leave entries of a temporary index unseen, or a part of it in the repository.
PLAIN_INDEX = (
    *("-c", "core.splitIndex=false"),
    *("-c", "core.sparseCheckout=false"),
    *("-c", "core.ignoreStat=false"),
)
_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "harness-bridge"), ("EMAIL", "bridge@harness.invalid"))
}
_LONG_AGO = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@0 +0000")


class TreeEntry(NamedTuple):
    """What git holds for one path."""

    mode: str
    id: str


Entries = Mapping[str, TreeEntry | None]
Difference = dict[str, tuple[TreeEntry | None, TreeEntry | None]]


class Position(NamedTuple):
    """Where HEAD is."""

    commit: str | None
    """None before the first commit."""
    branch: str | None
    """None if it is detached."""

    def __str__(self) -> str:
        return self.branch or "a detached HEAD"


class Trees:
    """The objects of a whole repository. Paths start at its top, wherever the workspace is."""

    def __init__(self, workspace: Repository, scratch: Path, env: Mapping[str, str]) -> None:
        self.repository, self.prefix = Repository(workspace.top, workspace.root), workspace.prefix
        self._scratch, self._env = scratch, env
        self.git = self.repository.git_with(env)

    def new_path(self) -> Path:
        """An unused temporary path."""
        return self._scratch / secrets.token_hex(8)

    def with_new_index(self, env: Mapping[str, str] | None = None) -> Git:
        index = {"GIT_INDEX_FILE": str(self.new_path())}
        return self.repository.git_with({**self._env, **index, **(env or {})})

    async def position(self) -> Position:
        return Position(await self.repository.head(), await self.repository.current_branch())

    async def contains(self, commit: str | None, ancestor: str) -> bool:
        if commit is None:
            return False
        return not await self.git.line("rev-list", "-1", ancestor, f"^{commit}", "--")

    async def base_of(self, commit: str) -> str:
        """What a commit's own change starts from: its first parent, or the empty tree."""
        parents = (await details(self.repository, commit))[0]
        return await self.repository.tree_of(parents[0] if parents else None)

    async def difference(self, old: str | None, new: str | None) -> Difference:
        """The two sides of each path that differs between two trees or commits."""
        ends = [await self.repository.tree_of(end) for end in (old, new)]
        fields = await self.git.fields(
            "diff-tree", "-r", "-z", "--ignore-submodules=none", *ends, "--"
        )
        return await offload(_parse_difference, fields, unless=len(fields) <= FEW_ITEMS)

    async def overlay(self, base: str, entries: Entries) -> str:
        """The tree `base`, with these entries in place of its own."""
        git = self.with_new_index()
        await git.output(*PLAIN_INDEX, "read-tree", base)
        await set_entries(git, entries, len(base), options=PLAIN_INDEX)
        return await git.line(*PLAIN_INDEX, "write-tree")

    async def helper_commit(
        self, tree: str, *parents: str, message: str = "", dated: bool = False
    ) -> str:
        """A commit that is in no branch's history. Unless `dated`, its id is always the same."""
        git = self.repository.git_with({**self._env, **_NOBODY, **({} if dated else _LONG_AGO)})
        return await git.line("commit-tree", *as_parents(parents), tree, stdin=os.fsencode(message))

    async def subjects(self, *commits: str, limit: int = 20) -> list[str]:
        """A line for each of the latest commits of a range, and one that counts the rest."""
        lines = await self.git.fields("log", "-z", f"-{limit}", "--format=%h %s", *commits, "--")
        more = int(await self.git.line("rev-list", "--count", *commits, "--")) - len(lines)
        shown = [without_userinfo(line)[:200] for line in lines]
        return shown + ([f"[And {more:,} more.]"] if more else [])


@asynccontextmanager
async def open_trees(root: Path, *, lasting: bool = False) -> AsyncIterator[Trees]:
    """The repository of a workspace. Unless `lasting`, new objects are gone after the block."""
    repository, env = Repository(root), {}
    async with scratch_folder() as scratch:
        if not lasting:
            borrow_objects(scratch / "objects", await repository.shared_folder() / "objects")
            env["GIT_OBJECT_DIRECTORY"] = str(scratch / "objects")
        yield Trees(repository, scratch, env)


def index_record(path: str, entry: TreeEntry, stage: int = 0) -> str:
    return f"{entry.mode} {entry.id} {stage}\t{path}"


async def set_entries(
    git: Git,
    entries: Entries,
    id_length: int,
    further: Iterable[str] = (),
    options: Iterable[str] = (),
) -> None:
    """Replace all that an index holds for these paths, then add the `further` records."""

    def records() -> bytes:
        removals = [f"0 {'0' * id_length}\t{path}" for path in entries]
        additions = [index_record(path, entry) for path, entry in entries.items() if entry]
        return nul_separated([*removals, *additions, *further])

    if entries:
        stdin = await offload(records, unless=len(entries) <= FEW_ITEMS)
        await git.output(*options, "update-index", "-z", "--index-info", stdin=stdin)


def _parse_difference(fields: list[str]) -> Difference:
    def entry(mode: str, name: str) -> TreeEntry | None:
        return None if mode == _ABSENT else TreeEntry(mode, name)

    records = (record.removeprefix(":").split() for record in fields[::2])
    return {
        path: (entry(old_mode, old), entry(new_mode, new))
        for (old_mode, new_mode, old, new, _), path in zip(records, fields[1::2], strict=True)
    }
