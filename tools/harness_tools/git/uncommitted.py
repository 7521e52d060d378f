"""Keeps uncommitted work from being lost to hooks, whose stash is thrown away."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.program import nul_separated
from harness_tools.git.repository import Repository
from harness_tools.git.rewrites import Rewrite
from harness_tools.git.spare_copies import SpareCopies
from harness_tools.git.staging import UNSPLIT, CommitIndex
from harness_tools.git.stand_in import StandIn
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.inventory import UNENTERED
from harness_tools.sandbox.view import Access, View
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Change
from harness_tools.tool import Context
from harness_tools.workspace.writer import write

_DIFFERING = ("ls-files", "-z", "--modified", "--others", "--exclude-standard")
_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
# Half of what is copied before any command, which ignored files have a part in.
_MAX_JOURNALLED_BYTES, _MAX_JOURNALLED_FILES = 256 * 1024 * 1024, 25_000
_MAX_INDEX_BYTES = 64 * 1024 * 1024
_TIMED_ENTRY = re.compile(r"([^\0]*)\0(  ctime: .*\n)(?:  .*\n){4}")


@dataclass
class _Survey:
    """The files of a checkout that need care, each from the repository's top."""

    differing: set[str] = field(default_factory=set)
    """What is not as the commit's index has it, untracked files included."""
    tracked: set[str] = field(default_factory=set)
    marked: set[str] = field(default_factory=set)
    """Shielded tracked files that a hook could still write, each from the root."""
    has_new_rules: bool = False
    """Whether a `.gitignore` is not as committed."""
    to_copy: set[str] = field(default_factory=set)
    """Tracked files with work that the journal may not hold, each from the root."""
    shielded: list[str] = field(default_factory=list)
    """Tracked files that a hook's git has to leave alone."""
    shielded_untracked: list[str] = field(default_factory=list)


class _JournalRoom:
    """Counts off the files whose old bytes the journal is sure to get."""

    def __init__(self, root: Path) -> None:
        self._root, self._bytes, self._files = root, _MAX_JOURNALLED_BYTES, _MAX_JOURNALLED_FILES

    def take(self, path: str) -> bool:
        if not self._files or not UNENTERED.isdisjoint(path.split("/")[:-1]):
            return False
        if (size := _size(self._root / path)) > min(self._bytes, MAX_EDITABLE_BYTES):
            return False
        self._bytes, self._files = self._bytes - size, self._files - 1
        return True


class UncommittedWork:
    """The work in a checkout while its hooks run.

    The journal has the old bytes of most of what they change, and it is put back from there. The
    rest is shielded: their git is told that it has not changed. That cannot be said of the commit's
    own `files`, so there we keep copies.
    """

    def __init__(
        self, repository: Repository, stage: CommitIndex, files: Collection[str], context: Context
    ) -> None:
        self._repository, self._stage, self._context = repository, stage, context
        self._files = set(files)
        self._whole = Repository(repository.top, repository.root)
        self._git = self._whole.git_with(stage.env)
        self._found = _Survey()
        self._copies = SpareCopies(context.workspace, stage.file.with_name("copies"))
        self._position: int | None = None

    async def shield(self, sandbox: Sandbox, view: View | None) -> list[str]:
        """Mark the files to shield in the commit's index, and return those that are untracked."""
        # `git checkout` writes a file again if only its time is new, and fails on a read-only one.
        await self._git.run(*UNSPLIT, "update-index", "-q", "--ignore-submodules", "--refresh")
        listing = await self._git.fields(*_DIFFERING, "--cached", "-v")
        found = self._found = await anyio.to_thread.run_sync(self._survey, listing, sandbox, view)
        if found.shielded:
            mark = ("update-index", "--skip-worktree", "-z", "--stdin")
            await self._git.output(*UNSPLIT, *mark, stdin=nul_separated(found.shielded))
        # What is ignored has to stay so when a hook stashes the rule that ignores it.
        if found.has_new_rules:
            return [*found.shielded_untracked, *await self._git.fields(*_IGNORED)]
        return found.shielded_untracked

    def _survey(self, listing: Iterable[str], sandbox: Sandbox, view: View | None) -> _Survey:
        survey, top, prefix = _Survey(), self._repository.top, self._repository.prefix
        places = {str(place): access for place, access in view.places.items()} if view else {}
        room = _JournalRoom(self._repository.root)
        survey.to_copy = {path for path in sorted(self._files) if not room.take(path)}
        survey.has_new_rules = any(map(_is_ignore_file, self._files))
        for record in listing:
            tag, path = record[0], record[2:]
            place, ours = f"{top}/{path}", path.removeprefix(prefix)
            while place and place not in places:
                place = place.rpartition("/")[0]
            access = places.get(place, Access.WRITABLE)
            shielded = survey.shielded_untracked if tag == "?" else survey.shielded
            if tag != "?":
                survey.tracked.add(path)
            if tag in "HS":  # a small letter is for a file that git does not check
                if access is Access.HIDDEN:
                    shielded.append(path)
                continue
            survey.has_new_rules |= _is_ignore_file(path)
            if (
                access is not Access.WRITABLE
                or not path.startswith(prefix)
                or path.endswith("/")  # a repository of its own
                or sandbox.marker.is_secret(ours)
            ):
                shielded.append(path)
            elif not room.take(ours) or tag.islower():
                shielded.append(path)
                if tag != "?":  # `git read-tree` drops the mark that shields it
                    survey.marked.add(ours)
                    if _size(top / path) <= MAX_EDITABLE_BYTES:
                        survey.to_copy.add(ours)
            else:
                survey.differing.add(path)
        survey.to_copy = {path for path in survey.to_copy if not sandbox.marker.is_secret(path)}
        return survey

    async def endangered(
        self, seen: Mapping[str, Change], stand_in: StandIn, *, was_stopped: bool
    ) -> set[str]:
        """The paths, each from the root, whose work hooks may have cost if they are among `seen`.

        What a file holds now does not tell: a formatter may have run since git replaced it.
        """
        rewrites = await anyio.to_thread.run_sync(stand_in.rewrites)
        paths = await self._set_aside()
        if stand_in.has_stash():
            paths |= await self._back_at_head()
        if rewrites & ~Rewrite.UNSTAGED or was_stopped or stand_in.has_stash():
            paths |= await self._handled_by_git(stand_in)
        return paths | await anyio.to_thread.run_sync(self._in_reach, seen, rewrites)

    def _in_reach(self, seen: Mapping[str, Change], rewrites: Rewrite) -> set[str]:
        found, paths = self._found, set[str]()
        if not rewrites & ~Rewrite.UNSTAGED:
            return paths
        for path, change in seen.items():
            whole = self._repository.prefix + path
            if path in self._files:
                is_reached = Rewrite.TRACKED in rewrites or is_wiped(change)
            elif whole in found.tracked:
                has_work = whole in found.differing or path in found.marked
                is_reached = has_work and Rewrite.TRACKED in rewrites
            elif change.before is None or change.is_of_folder:
                is_reached = change.after is None and Rewrite.UNTRACKED in rewrites
            else:
                kind = Rewrite.UNTRACKED if whole in found.differing else Rewrite.IGNORED
                is_reached = change.after is None or kind in rewrites
            if is_reached:
                paths.add(path)
        return paths

    async def _set_aside(self) -> set[str]:
        """The files whose uncommitted work is gone, each from the root."""
        if not (differing := self._found.differing):
            return set()
        now = await self._git.fields(*_DIFFERING)
        return await anyio.to_thread.run_sync(lambda: self._from_root(differing.difference(now)))

    async def _back_at_head(self) -> set[str]:
        """Those of the commit's files that no longer hold any change."""
        base = await self._whole.tree_of(await self._whole.head())
        names = ("--name-only", "-z", "--no-renames", "--relative", SUBMODULES_UNENTERED)
        # Without the setting, git would also name the files that were only touched.
        diff = ("-c", "diff.autoRefreshIndex=true", *UNSPLIT, "diff", *names)
        return self._files.difference(await self._stage.git.fields(*diff, base, "--"))

    async def _handled_by_git(self, stand_in: StandIn) -> set[str]:
        """The files with such work that a hook's git has written or staged, going by its index.

        An editor may have saved the others meanwhile.
        """
        copy = self._stage.file.with_name("hooks-index")
        differing = self._found.differing

        def compare(*listings: bytes) -> set[str]:
            before, after = (dict(_TIMED_ENTRY.findall(os.fsdecode(its))) for its in listings)
            return self._from_root(p for p in differing if before.get(p) != after.get(p))

        if not differing:
            return set()
        try:
            await anyio.to_thread.run_sync(stand_in.copy_index, copy, _MAX_INDEX_BYTES)
            gits = (self._git, self._whole.git_with({"GIT_INDEX_FILE": str(copy)}))
            listings = [await git.output("ls-files", "-z", "--debug") for git in gits]
        except ToolError:  # a hook has broken its index, so it may be any of them
            return await anyio.to_thread.run_sync(self._from_root, differing)
        return await anyio.to_thread.run_sync(compare, *listings)

    def _from_root(self, paths: Iterable[str]) -> set[str]:
        return {path.removeprefix(self._repository.prefix) for path in paths}

    async def begin(self) -> None:
        """Copy what needs it, and note where in the journal the hooks' changes will start."""
        await anyio.to_thread.run_sync(self._copies.keep, self._found.to_copy)
        self._position = await anyio.to_thread.run_sync(self._context.journal.position)

    def changes(self) -> dict[str, Change]:
        """What has happened to each path since `begin`. Blocks."""
        if self._position is None:
            return {}
        written, net = self._context.journal.written_since(self._position)[0], dict[str, Change]()
        for change in (step.change for step in written):
            net[change.path] = Change(
                change.path, net.get(change.path, change).before, change.after
            )
        # What another call has written meanwhile is newer work.
        newer = {step.change.path for step in written if step.is_exact}
        if unseen := self._copies.changes(net):
            with self._context.journal.lock():  # or undo would reverse only the putting back
                self._context.journal.observe(unseen, "command")
            net |= {change.path: change for change in unseen}
        return {p: its for p, its in net.items() if p not in newer and its.before != its.after}

    def put_back(self, changes: Mapping[str, Change], paths: Collection[str]) -> list[str]:
        """Reverse those of the `changes` that are to `paths`, and name the files. Blocks."""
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
        return [path for path in files if not changes[path].is_of_folder]


def is_wiped(change: Change) -> bool:
    """Whether a file has lost all that it held, as when a formatter dies while writing it."""
    if change.before is None or (change.after and change.after.size):
        return False
    return any(chunk.strip() for chunk in change.before.chunks())


def _is_ignore_file(path: str) -> bool:
    return os.path.basename(path) == ".gitignore"


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
