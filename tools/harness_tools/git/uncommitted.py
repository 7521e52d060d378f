"""Keeps uncommitted work from being lost to hooks, whose stash is thrown away."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.repository import Repository
from harness_tools.git.staging import UNSPLIT, CommitIndex, nul_separated
from harness_tools.git.stand_in import StandIn
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.view import Access, View
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Change
from harness_tools.tool import Context
from harness_tools.workspace.writer import write

_DIFFERING = ("ls-files", "-z", "--modified", "--others", "--exclude-standard")
_MAX_INDEX_BYTES = 64 * 1024 * 1024
_TIMED_ENTRY = re.compile(r"([^\0]*)\0(  ctime: .*\n)(?:  .*\n){4}")


@dataclass
class _Survey:
    """The files of a checkout that need care, each from the repository's top."""

    differing: set[str] = field(default_factory=set)
    """What is not as the commit's index has it, untracked files included."""
    shielded: list[str] = field(default_factory=list)
    """Tracked files that a hook's git has to leave alone."""
    shielded_untracked: list[str] = field(default_factory=list)


class UncommittedWork:
    """The work in a checkout while its hooks run.

    The journal has the old bytes of what they change, and most can be put back from there. The
    rest is shielded: their git is told that it has not changed.
    """

    def __init__(self, repository: Repository, stage: CommitIndex, context: Context) -> None:
        self._repository, self._stage, self._context = repository, stage, context
        self._whole = Repository(repository.top, repository.root)
        self._git = self._whole.git_with(stage.env)
        self._differing: Collection[str] = ()
        self._position: int | None = None

    async def shield(self, sandbox: Sandbox, view: View | None) -> list[str]:
        """Mark the files to shield in the commit's index, and return those that are untracked."""
        # `git checkout` writes a file again if only its time is new, and fails on a read-only one.
        await self._git.run(*UNSPLIT, "update-index", "-q", "--ignore-submodules", "--refresh")
        listing = await self._git.fields(*_DIFFERING, "--cached", "-v")
        survey = await anyio.to_thread.run_sync(self._survey, listing, sandbox, view)
        self._differing = survey.differing
        if survey.shielded:
            mark = ("update-index", "--skip-worktree", "-z", "--stdin")
            await self._git.output(*UNSPLIT, *mark, stdin=nul_separated(survey.shielded))
        return survey.shielded_untracked

    def _survey(self, listing: Iterable[str], sandbox: Sandbox, view: View | None) -> _Survey:
        survey, top, prefix = _Survey(), self._repository.top, self._repository.prefix
        places = {str(place): access for place, access in view.places.items()} if view else {}
        for record in listing:
            tag, path = record[0], record[2:]
            place = f"{top}/{path}"
            while place and place not in places:
                place = place.rpartition("/")[0]
            access = places.get(place, Access.WRITABLE)
            may_differ = tag not in "HS"  # a small letter is for a file that git does not check
            if access is Access.HIDDEN or (
                may_differ
                and (
                    access is not Access.WRITABLE
                    or tag.islower()
                    or not path.startswith(prefix)
                    or sandbox.marker.is_secret(path.removeprefix(prefix))
                    or _size(top / path) > MAX_EDITABLE_BYTES
                )
            ):
                (survey.shielded_untracked if tag == "?" else survey.shielded).append(path)
            elif may_differ:
                survey.differing.add(path)
        return survey

    async def set_aside(self) -> set[str]:
        """The files whose uncommitted work is gone, each from the root."""
        if not self._differing:
            return set()
        now = await self._git.fields(*_DIFFERING)
        return await anyio.to_thread.run_sync(lambda: self._from_root({*self._differing} - {*now}))

    async def back_at_head(self, files: Collection[str]) -> set[str]:
        """Those of the commit's `files` that no longer hold any change."""
        base = await self._whole.tree_of(await self._whole.head())
        names = ("--name-only", "-z", "--no-renames", "--relative", SUBMODULES_UNENTERED)
        # Without the setting, git would also name the files that were only touched.
        diff = ("-c", "diff.autoRefreshIndex=true", *UNSPLIT, "diff", *names)
        return {*files}.difference(await self._stage.git.fields(*diff, base, "--"))

    async def handled_by_git(self, stand_in: StandIn) -> set[str]:
        """The files with such work that a hook's git has written or staged, going by its index.

        An editor may have saved the others meanwhile.
        """
        copy = self._stage.file.with_name("hooks-index")

        def compare(*listings: bytes) -> set[str]:
            before, after = (dict(_TIMED_ENTRY.findall(os.fsdecode(its))) for its in listings)
            return self._from_root(p for p in self._differing if before.get(p) != after.get(p))

        if not self._differing:
            return set()
        try:
            await anyio.to_thread.run_sync(stand_in.copy_index, copy, _MAX_INDEX_BYTES)
            gits = (self._git, self._whole.git_with({"GIT_INDEX_FILE": str(copy)}))
            listings = [await git.output("ls-files", "-z", "--debug") for git in gits]
        except ToolError:  # a hook has broken its index
            return set()
        return await anyio.to_thread.run_sync(compare, *listings)

    def _from_root(self, paths: Iterable[str]) -> set[str]:
        return {path.removeprefix(self._repository.prefix) for path in paths}

    async def begin(self) -> None:
        """Note where in the journal the hooks' changes will start."""
        self._position = await anyio.to_thread.run_sync(self._context.journal.position)

    def changes(self) -> dict[str, Change]:
        """What the journal has seen happen to each path since `begin`. Blocks."""
        if self._position is None:
            return {}
        written, net = self._context.journal.written_since(self._position)[0], dict[str, Change]()
        for change in (step.change for step in written):
            net[change.path] = Change(
                change.path, net.get(change.path, change).before, change.after
            )
        # What another call has written meanwhile is newer work.
        newer = {step.change.path for step in written if step.is_exact}
        return {p: its for p, its in net.items() if p not in newer and its.before != its.after}

    def put_back(self, changes: Mapping[str, Change], paths: Collection[str]) -> list[str]:
        """Reverse those of the `changes` that are to `paths`, and return their paths. Blocks."""
        workspace, files = self._context.workspace, sorted(changes.keys() & paths)
        above = {str(folder) for p in files if changes[p].before for folder in Path(p).parents}
        reversals = []
        for change in (changes[path] for path in (above & changes.keys()).union(files)):
            # The journal may know new content by its digest alone, and a write has to store it.
            now = workspace.reference(change.path)
            expected = now if now == change.after else change.after
            reversals.append(Change(change.path, expected, change.before))
        if reversals:
            write(workspace, self._context.journal, reversals)
        return files


def is_wiped(change: Change) -> bool:
    """Whether a file has lost all that it held, as when a formatter dies while writing it."""
    if change.before is None or (change.after and change.after.size):
        return False
    return any(chunk.strip() for chunk in change.before.chunks())


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
