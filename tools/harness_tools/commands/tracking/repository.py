"""What git knows of a folder: which files differ from its last commit, and what the rest hold."""

import os
import re
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness_tools.changes import MAX_EDITABLE_BYTES, Entry
from harness_tools.errors import ToolError
from harness_tools.git.program import Git

_PATHS_AT_ONCE = 200
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
_INDEX_ENTRY = re.compile(r"\d+ (\w+) \d\t([^\0]*)\0.*?size: (\d+)[^\n]*\n", re.DOTALL)


@dataclass(frozen=True)
class Status:
    repository: "Repository"
    head: str | None
    differing: Collection[str]
    """The modified, deleted and untracked files, relative to the root."""


class Repository:
    """The part of a repository that lies in one folder of the workspace."""

    def __init__(self, git: Git, folder: str, prefix: str) -> None:
        self._git, self._folder, self._prefix = git, folder, prefix

    @classmethod
    async def at(cls, root: Path, folder: str) -> "Repository | None":
        """None if git is missing, or does not look after this folder."""
        git = Git(root / folder)
        try:
            prefix = os.fsdecode(await git.output("rev-parse", "--show-prefix")).removesuffix("\n")
            # A folder of an outer repository that has nothing of it, as under a home's dotfiles.
            if prefix and (folder or not await git.output("ls-files", "-z")):
                return None
        except ToolError:
            return None
        return cls(git, folder, prefix)

    async def status(self) -> Status:
        output = await self._git.output(
            *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
            *(
                "--untracked-files=all",
                "--ignore-submodules=all",
                *["--", "."] * bool(self._prefix),
            ),
        )
        head, differing = None, set()
        for record in os.fsdecode(output).split("\0")[:-1]:
            if record.startswith("# branch.oid ") and not record.endswith("(initial)"):
                head = record.rpartition(" ")[2]
            elif (fields := _FIELDS_BEFORE_PATH.get(record[0])) and not record.endswith("/"):
                path = record.split(" ", fields)[fields]
                differing.add(self._folder + path.removeprefix(self._prefix))
        return Status(self, head, differing)

    async def changed_between(self, old: str | None, new: str | None) -> list[str]:
        if old and new:
            listing = ["diff-tree", "-r", "--relative", "--no-renames", old, new]
        else:
            listing = ["ls-tree", "-r", old or new or ""]
        output = await self._git.output(listing[0], "--name-only", "-z", *listing[1:])
        return [self._folder + path for path in os.fsdecode(output).split("\0")[:-1]]

    async def committed(self, head: str, paths: Sequence[str]) -> AsyncIterator[tuple[str, Entry]]:
        """What a checkout of `head` held at these paths, wherever that can be told for certain."""
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            names = [path.removeprefix(self._folder) for path in paths[start:][:_PATHS_AT_ONCE]]
            listing = await self._git.output("ls-tree", "-lz", head, "--", *names)
            index = await self._git.output("ls-files", "-sz", "--debug", "--", *names)
            sizes = {(n, oid): int(s) for oid, n, s in _INDEX_ENTRY.findall(os.fsdecode(index))}
            for blobs in _batches(os.fsdecode(listing)):
                data = await self._git.output("show", "--no-textconv", *(b.oid for b in blobs))
                position = 0
                for blob in blobs if len(data) == sum(blob.size for blob in blobs) else ():
                    content = data[position : (position := position + blob.size)]
                    if entry := _checked_out(blob, content, sizes.get((blob.name, blob.oid))):
                        yield self._folder + blob.name, entry


@dataclass(frozen=True)
class _Blob:
    name: str
    mode: str
    oid: str
    size: int


def _batches(listing: str) -> Iterator[list[_Blob]]:
    """The blobs of a listing, in groups that are small enough to read at once."""
    batch: list[_Blob] = []
    for record in listing.split("\0")[:-1]:
        details, _, name = record.partition("\t")
        mode, kind, oid, size = details.split()
        if kind == "blob" and int(size) <= MAX_EDITABLE_BYTES:
            # Git shows an object once, however often it is named.
            if any(b.oid == oid for b in batch) or sum(b.size for b in batch) > MAX_EDITABLE_BYTES:
                yield batch
                batch = []
            batch.append(_Blob(name, mode, oid, int(size)))
    if batch:
        yield batch


def _checked_out(blob: _Blob, content: bytes, size_on_disk: int | None) -> Entry | None:
    """Git may store other bytes than were on disk. The size in its index tells whether it did."""
    if blob.mode == "120000":
        return Entry("link", content, 0o777)
    mode = 0o755 if blob.mode == "100755" else 0o644
    if not size_on_disk:
        is_pointer = content.startswith(b"version https://git-lfs")
        return None if is_pointer else Entry("file", content, mode)
    forms = (content, content.replace(b"\n", b"\r\n"))
    return next((Entry("file", data, mode) for data in forms if len(data) == size_on_disk), None)
