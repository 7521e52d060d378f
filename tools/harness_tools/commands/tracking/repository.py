"""What git knows of a folder: which files differ from its last commit, and what the rest hold."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.git.porcelain import FIELDS_BEFORE_PATH
from harness_tools.git.program import Git
from harness_tools.process.offloading import (
    FEW_ITEMS,
    SMALL_FILE_BYTES,
    offload,
)
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Entry

_PATHS_AT_ONCE = 200
_INDEX_ENTRY = re.compile(r"\d+ (\w+) \d\t([^\0]*)\0.*?size: (\d+)[^\n]*", re.DOTALL)


@dataclass(frozen=True)
class RepositoryStatus:
    """A repository's HEAD at one moment, and the files that differ from it."""

    repository: "TrackedRepository"
    head: str | None
    differing: Collection[str]
    """The modified, deleted and untracked files, relative to the root."""


@dataclass(frozen=True)
class TrackedRepository:
    """The part of a repository that lies in one folder of the workspace."""

    root: Path
    folder: str
    prefix: str
    """The same folder, as the repository names it."""
    location: Mapping[str, str]
    """Fixed, so that git is not led to a repository that a command makes in between."""

    @classmethod
    async def at(cls, root: Path, folder: str) -> "TrackedRepository | None":
        """The repository of a folder. None if git is missing, or does not track the folder."""
        git = Git(root / folder, root=root)
        try:
            found = await git.line(
                "rev-parse", "--absolute-git-dir", "--show-toplevel", "--show-prefix"
            )
            git_folder, top, prefix = found.split("\n")
            # A folder of an outer repository that has nothing of it, as under a home's dotfiles.
            if prefix and (folder or not await git.output("ls-files", "-z")):
                return None
        except (ToolError, ValueError):
            return None
        return cls(root, folder, prefix, {"GIT_DIR": git_folder, "GIT_WORK_TREE": top})

    def _git(self) -> Git:
        return Git(self.root / self.folder, root=self.root, env=self.location)

    async def status(self) -> RepositoryStatus:
        records = await self._git().fields(
            *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
            *("--untracked-files=all", "--ignore-submodules=all"),
            *(("--", ".") if self.prefix else ()),
        )
        return await offload(self._parse_status, records, unless=len(records) <= FEW_ITEMS)

    def _parse_status(self, records: Sequence[str]) -> RepositoryStatus:
        head, differing = None, set()
        for record in records:
            if record.startswith("# branch.oid ") and not record.endswith("(initial)"):
                head = record.rpartition(" ")[2]
            elif (fields := FIELDS_BEFORE_PATH.get(record[0])) and not record.endswith("/"):
                path = record.split(" ", fields)[fields]
                differing.add(self.folder + path.removeprefix(self.prefix))
        return RepositoryStatus(self, head, differing)

    async def changed_between(self, old: str | None, new: str | None) -> list[str]:
        both = ["diff-tree", "--relative", "--no-renames"] if old and new else ["ls-tree"]
        names = await self._git().fields(
            *both, "-r", "-z", "--name-only", *filter(None, (old, new))
        )
        return [self.folder + name for name in names]

    async def committed(self, head: str, paths: Sequence[str], room: int) -> dict[str, Entry]:
        """What a checkout of `head` held at these paths, as far as is certain and fits `room`."""
        git, found = self._git(), {}
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            names = [path.removeprefix(self.folder) for path in paths[start:][:_PATHS_AT_ONCE]]
            blobs = []
            for record in await git.fields("ls-tree", "-lz", head, "--", *names):
                details, _, name = record.partition("\t")
                mode, kind, oid, size = details.split()
                if kind == "blob" and int(size) <= min(room, MAX_EDITABLE_BYTES):
                    blobs.append((name, mode, oid))
                    room -= int(size)
            index = await git.line("ls-files", "-sz", "--debug", "--", *names)
            sizes = {(name, oid): int(size) for oid, name, size in _INDEX_ENTRY.findall(index)}
            contents = await git.blobs([oid for _, _, oid in blobs])
            for name, mode, oid in blobs:
                content, on_disk = contents[oid], sizes.get((name, oid))
                is_small = len(content) <= SMALL_FILE_BYTES
                if entry := await offload(_checked_out, mode, content, on_disk, unless=is_small):
                    found[self.folder + name] = entry
        return found


def _checked_out(git_mode: str, content: bytes, size_on_disk: int | None) -> Entry | None:
    """A blob as it was on disk, or None if unknown.

    Git may store other bytes than were on disk. The size in its index tells whether it did.
    """
    if git_mode == "120000":
        return Entry("link", content, 0o777)
    mode = 0o755 if git_mode == "100755" else 0o644
    if not size_on_disk:
        is_pointer = content.startswith(b"version https://git-lfs")
        return None if is_pointer else Entry("file", content, mode)
    forms = (content, content.replace(b"\n", b"\r\n"))
    return next((Entry("file", data, mode) for data in forms if len(data) == size_on_disk), None)
