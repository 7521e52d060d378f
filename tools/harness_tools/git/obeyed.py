"""Asks git what it runs or obeys: its hooks, and the files that hold its configuration."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.program import Git
from harness_tools.process.offloading import offload
from harness_tools.process.spawning import find_program

_PATIENCE_S = 5
_FEW_REPOSITORIES = 4
_HOOKS = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit"),
    *("prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase", "post-checkout"),
    *("post-merge", "pre-push", "pre-receive", "update", "proc-receive", "post-receive"),
    *("post-update", "reference-transaction", "push-to-checkout", "pre-auto-gc", "post-rewrite"),
    *("sendemail-validate", "fsmonitor-watchman", "post-index-change", "p4-changelist"),
    *("p4-prepare-changelist", "p4-post-changelist", "p4-pre-submit"),
)

_Stamp = tuple[int, int, int] | None
_Setting = tuple[str, str, str]
"""The file in which it stands, its key and its value."""


@dataclass(frozen=True)
class _Answer:
    """What git obeys in one repository, and the state of the paths on which that depends."""

    places: Collection[str]
    stamps: Mapping[str, _Stamp]

    def holds(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self.stamps.items())


class ObeyedPlaces:
    """Remembers git's answers, and asks again when a file behind one has changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._answers: dict[str, _Answer] = {}
        self._places: Collection[str] | None = None

    async def find(self, repositories: frozenset[str]) -> Collection[str]:
        """The full paths, as git names them. It is the same object until something changes."""
        is_small = len(repositories) <= _FEW_REPOSITORIES
        stale = await offload(self._stale, repositories, unless=is_small)
        if stale or self._places is None or repositories != self._answers.keys():
            self._places = None
            for top in stale:
                self._answers[top] = await self._ask(top)
            self._answers = {top: self._answers[top] for top in repositories}
            self._places = {place for its in self._answers.values() for place in its.places}
        return self._places

    def _stale(self, repositories: Iterable[str]) -> list[str]:
        return [t for t in repositories if t not in self._answers or not self._answers[t].holds()]

    async def _ask(self, top: str) -> _Answer:
        # An answer tells which files it rests on. It counts once those were stamped before it.
        stamps = await anyio.to_thread.run_sync(self._first_stamps, top)
        while True:
            folders = await anyio.to_thread.run_sync(_git_folders, top)
            settings = await self._settings(folders)
            if settings is None:
                # Hooks could be anywhere in it. A stamp that never holds has git asked again.
                return _Answer([top], {**stamps, top: None})
            places, sources = await anyio.to_thread.run_sync(self._read, top, folders, settings)
            if not (unstamped := sources - stamps.keys()):
                return _Answer(places, stamps)
            stamps |= await anyio.to_thread.run_sync(_stamps, unstamped)

    def _first_stamps(self, top: str) -> dict[str, _Stamp]:
        earlier = self._answers[top].stamps.keys() - {top} if top in self._answers else ()
        return _stamps([*earlier, *self._read(top, _git_folders(top), [])[1]])

    async def _settings(self, folders: tuple[str, str]) -> list[_Setting] | None:
        """Every setting that a repository can have, or None if git cannot tell.

        Git reads the files one by one and never opens the repository, which a command may have
        made. So an include counts whether or not its condition is met at present.
        """
        git = Git(Path("/"), env={"GIT_DIR": os.devnull}, root=self._root)
        with anyio.move_on_after(_PATIENCE_S), suppress(ToolError, OSError):
            settings, seen = await git.settings_by_file(), set()
            files = [*_own_files(folders), *_included(settings)]
            for file in files:  # grows on the way
                if os.path.isfile(file) and (real := os.path.realpath(file)) not in seen:
                    seen.add(real)
                    settings += (more := await git.settings_by_file(file))
                    files += _included(more)
            return settings
        return None if find_program("git", self._root) else []

    def _read(
        self, top: str, folders: tuple[str, str], settings: Collection[_Setting]
    ) -> tuple[set[str], set[str]]:
        """The places that these settings have git obey, and the paths on which that depends."""
        own, shared = folders
        files = {*_own_files(folders), *_users_files(), *_included(settings)}
        hook_folders = {f"{shared}/hooks"}
        for file, key, value in settings:
            files.add(file)
            if key == "core.hookspath" and value:  # also a value that another one overrides
                hook_folders.add(os.path.join(top, os.path.expanduser(value)))
        places, listed = {own, shared, *files}, set()
        for folder in hook_folders:
            real = os.path.join(os.path.realpath(folder), "")
            if real == top or f"{self._root}/".startswith(real):  # the rest of it is the project
                places.update(os.path.join(folder, name) for name in _HOOKS)
            else:
                places.add(folder)
                listed.update(_with_inner(folder))
        entries = (os.path.join(folder, name) for folder in listed for name in _names(folder))
        places.update(filter(os.path.islink, entries))
        # A `.git` folder changes with every commit. Where it is replaced, so is its HEAD.
        pointers = {f"{top}.git", f"{top}.git/HEAD", f"{own}/HEAD"} - {own}
        return places, {*pointers, *files, *hook_folders, *listed}


def _git_folders(top: str) -> tuple[str, str]:
    """A repository's own folder, and the one that it shares with its worktrees."""
    own = _named_in(f"{top}.git", top, "gitdir: ") or f"{top}.git"
    return own, _named_in(f"{own}/commondir", own, "") or own


def _named_in(file: str, folder: str, label: str) -> str | None:
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as opened:
                text = os.fsdecode(opened.read(4_096)).rstrip("\r\n")
            if text.startswith(label) and text != label and "\0" not in text:
                named = os.path.join(folder, text.removeprefix(label))
                return named if os.path.isfile(f"{named}/HEAD") else None
    return None


def _own_files(folders: tuple[str, str]) -> list[str]:
    own, shared = folders
    return [f"{shared}/config", f"{own}/config.worktree"]


def _included(settings: Iterable[_Setting]) -> Iterator[str]:
    for file, key, value in settings:
        if key.startswith(("include.", "includeif.")) and key.endswith(".path") and value:
            yield os.path.join(os.path.dirname(file), os.path.expanduser(value))


def _users_files() -> Iterator[str]:
    """Where git looks outside a repository. It names a file only once a setting stands in it."""
    home = os.path.expanduser("~")
    yield from ("/etc/gitconfig", f"{home}/.gitconfig")
    yield os.path.abspath(f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config")
    named = (os.environ.get(f"GIT_CONFIG_{scope}") for scope in ("GLOBAL", "SYSTEM"))
    yield from map(os.path.abspath, filter(None, named))


def _with_inner(folder: str) -> list[str]:
    """A folder of hooks, and those in it, such as `pre-commit.d`."""
    inner = (os.path.join(folder, name) for name in _names(folder))
    return [folder, *filter(os.path.isdir, inner)]


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _stamps(paths: Iterable[str]) -> dict[str, _Stamp]:
    return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size
