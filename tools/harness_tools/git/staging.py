"""The tree of a commit, built in an index of its own so that the user's is not disturbed."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git import lfs
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.program import nul_separated
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    FEW_ITEMS,
    FEW_PATHS,
    offload,
)
from harness_tools.process.threads import finish_in_thread
from harness_tools.text.changes import Change, Entry
from harness_tools.text.quoting import quoted
from harness_tools.workspace.removal import remove_tree

UNSPLIT = ("-c", "core.splitIndex=false")
"""Keeps git from writing a part of a temporary index into the repository."""
_DIFF_TREE = ("diff-tree", "-r", "-z", "--relative", SUBMODULES_UNENTERED)


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    # Not TemporaryDirectory: before Python 3.11.8 its clean-up follows links that a hook has left.
    folder = Path(tempfile.mkdtemp(prefix="harness-commit-")).resolve()
    try:
        yield folder
    finally:
        await finish_in_thread(remove_tree, folder)


def borrow_objects(store: Path, lender: Path) -> None:
    """Make an object store in which git also finds all that `lender` holds."""
    (store / "info").mkdir(parents=True)
    (store / "info/alternates").write_bytes(os.fsencode(lender) + b"\n")


class CommitIndex:
    """A temporary git index, in which the tree of one commit is built."""

    def __init__(self, repository: Repository, scratch: Path, objects: Path | None = None) -> None:
        """Given the repository's `objects`, new ones go to `scratch` and it stays untouched."""
        self._repository, self.file = repository, scratch / "index"
        self.env = {"GIT_INDEX_FILE": str(self.file)}
        self._lfs_storage = ("-c", f"lfs.storage={scratch / 'lfs'}") if objects else ()
        if objects:
            borrow_objects(scratch / "objects", objects)
            self.env["GIT_OBJECT_DIRECTORY"] = str(scratch / "objects")
        self.git = repository.git_with(self.env)

    async def fill(self, base: str | None, files: Sequence[str], removed: Collection[str]) -> str:
        """Lay the files as they are now over the tree `base`, or else over what is staged, and take
        out those among them that are `removed`, whatever is on disk. Returns the new tree."""
        # A copy keeps what git knows of unchanged and sparse files, on which hooks depend.
        with suppress(FileNotFoundError):
            index = self._repository.git_folder / "index"
            await anyio.to_thread.run_sync(shutil.copy2, index, self.file)
        modes = await self._staged_modes(files)
        if base:
            await self.git.output(*UNSPLIT, "read-tree", "--reset", base)
        if modes:
            await self.git.output(*UNSPLIT, "update-index", "-z", "--index-info", stdin=modes)
        if removed:
            remove = ("update-index", "--force-remove", "-z", "--stdin")
            await self.git.output(*UNSPLIT, *remove, stdin=nul_separated(removed))
        ordered = await offload(self._to_update, files, removed, unless=len(files) <= FEW_PATHS)
        update = ("update-index", "--add", "--remove", "-z", "--stdin")
        filtering = (*lfs.filter_options(await self.git.configuration()), *self._lfs_storage)
        await self.git.output(*UNSPLIT, *filtering, *update, stdin=nul_separated(ordered))
        return await self.git.line(*UNSPLIT, "write-tree")

    async def _staged_modes(self, files: Sequence[str]) -> bytes:
        """These files' entries in the index, if git takes modes from there and not from disk."""
        setting = (await self.git.configuration()).get("core.filemode") or "true"
        if not files or setting.lower() not in ("false", "no", "off", "0"):
            return b""
        entries = await self.git.fields("ls-files", "-z", "--stage", "--full-name")
        wanted = {self._repository.prefix + path for path in files}
        return await offload(_merged_entries, entries, wanted, unless=len(entries) <= FEW_ITEMS)

    def _to_update(self, files: Sequence[str], removed: Collection[str]) -> list[str]:
        # Deletions come first, since a file may take a folder's place, or a folder a file's.
        kept = (path for path in files if path not in removed)
        return sorted(kept, key=lambda path: os.path.isfile(self._repository.folder / path))

    async def require_unfiltered(self, files: Sequence[str], *, but_lfs: bool = False) -> None:
        """Refuse the files that git would pass through a clean filter. `fill` runs that of LFS.

        Without its filter, a large or an encrypted file would be committed as it is.
        """
        git = self._repository.git
        configuration = await git.configuration()
        drivers = set(configuration.subsections("filter"))
        if but_lfs and lfs.filter_options(configuration):
            drivers.remove(lfs.FILTER)
        for path, name in (await git.attribute("filter", files)).items():
            if name in drivers:
                raise ToolError(
                    "failed",
                    f"{quoted(path)} needs a git filter, and none runs but that of `git lfs "
                    "install`, without the repository's extensions. Leave it to the user.",
                )

    async def differing(self, base: str, tree: str) -> list[str]:
        return await self.git.fields(*_DIFF_TREE, "--name-only", base, tree)

    async def rebuild(self, base: str, tree: str) -> str:
        """Make `tree` anew from `base` and the files in which they differ, and return its id.

        So the result holds nothing that a diff leaves out, such as an empty folder.
        Only for a repository opened at its top.
        """
        fields = await self.git.fields(*_DIFF_TREE, base, tree)
        entries = await offload(_new_entries, fields, unless=len(fields) <= FEW_ITEMS)
        await self.git.output(*UNSPLIT, "read-tree", base)
        await self.git.output(*UNSPLIT, "update-index", "-z", "--index-info", stdin=entries)
        return await self.git.line(*UNSPLIT, "write-tree")

    async def changes(self, base: str, tree: str) -> list[Change]:
        """The changes from `base` to `tree`, read from objects so that no attribute hides any."""
        fields = await self.git.fields(*_DIFF_TREE, base, tree)
        is_small = len(fields) <= FEW_ITEMS
        sides, names = await offload(_parse_raw, fields[::2], unless=is_small)
        blobs = await self.git.blobs(names)

        def pair_up() -> list[Change]:
            entries = [_entry(mode, name, blobs) for mode, name in sides]
            return list(map(Change, fields[1::2], entries[::2], entries[1::2]))

        return await offload(pair_up, unless=is_small)


def _merged_entries(entries: Iterable[str], paths: Collection[str]) -> bytes:
    """One entry for each path, for `git update-index`. In a conflict, a changed mode wins."""
    sides: dict[str, list[list[str]]] = {}
    for record, _, path in (entry.partition("\t") for entry in entries):
        if path in paths:
            sides.setdefault(path, []).append(record.split())
    chosen = {
        path: next((side for side in its if side[0] != its[0][0]), its[0])
        for path, its in sides.items()
    }
    return nul_separated(f"{mode} {name}\t{path}" for path, (mode, name, _) in chosen.items())


def _new_entries(fields: Sequence[str]) -> bytes:
    """A raw diff's new sides, for `git update-index`. Removals, which have mode 0, come first."""
    records = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
    return nul_separated(sorted(f"{record[1]} {record[3]}\t{path}" for record, path in records))


def _parse_raw(lines: Iterable[str]) -> tuple[list[tuple[str, str]], set[str]]:
    """The mode and object of each change's old and new side, and which objects are blobs."""
    records = [line.removeprefix(":").split() for line in lines]
    sides = [side for r in records for side in ((r[0], r[2]), (r[1], r[3]))]
    return sides, {name for mode, name in sides if mode.startswith(("10", "12"))}


def _entry(mode: str, name: str, blobs: dict[str, bytes]) -> Entry | None:
    match mode:
        case "000000":
            return None
        case "120000":
            return Entry("link", blobs[name], 0o777)
        case "160000":
            return Entry("file", f"Subproject commit {name}\n".encode(), 0o644)
        case _:
            return Entry("file", blobs[name], int(mode, 8) & 0o777)
