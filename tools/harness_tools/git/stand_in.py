"""The throw-away git folder in which hooks stage and stash, in place of the repository's own."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.configuration import GitConfiguration, Setting
from harness_tools.git.repository import Repository
from harness_tools.git.staging import borrow_objects
from harness_tools.process.spawning import find_program
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import Fingerprint, fingerprint

# Any other folder is only read, such as that of the hooks or of a filter's keys.
_WRITTEN_BY_GIT = ("objects", "refs", "reftable", "logs", "info", "worktrees", "rr-cache", "lfs")
_NOT_CARRIED_OVER = re.compile(r"(?:include|includeif|extensions)\..*")
_OVERRIDES: tuple[Setting, ...] = (
    ("core.repositoryformatversion", "1"),
    ("core.bare", "false"),
    ("core.fsmonitor", ""),
    ("core.splitindex", "false"),
    # The index keeps its skip-worktree marks only where git does not set them by patterns.
    ("core.sparsecheckout", "false"),
    ("index.sparse", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
)

# lint-staged drops GIT_DIR, and a test that makes a repository of its own must not inherit it.
# So this comes first in PATH, and sets the variables exactly where git would find our repository.
_GIT_SCRIPT = """\
#!/bin/sh
git={git} real={real} stand_in={stand_in} top={top}
repository() {{
    while :; do
        case $1 in
        -C) cd -P -- "${{2:-.}}" && shift 2 || return ;;
        -c | --config-env | --namespace | --work-tree) shift 2 ;;
        --git-dir* | init | clone) return ;;
        -*) shift ;;
        *) break ;;
        esac
    done
    "$git" rev-parse --absolute-git-dir
}}
[ "$GIT_DIR" = "$stand_in" ] && unset GIT_DIR
[ "$GIT_WORK_TREE" = "$top" ] && unset GIT_WORK_TREE
[ "$GIT_INDEX_FILE" = "$stand_in/index" ] && unset GIT_INDEX_FILE
[ "$GIT_OBJECT_DIRECTORY" = "$stand_in/objects" ] && unset GIT_OBJECT_DIRECTORY
[ "$(CDPATH= repository "$@" 2>/dev/null)" = "$real" ] && export GIT_DIR="$stand_in"
exec "$git" "$@"
"""


class StandIn:
    """A git folder with copies of a repository's refs and settings, which borrows its objects.

    Once a hook has run, nothing in it can be trusted, so our own git is never led to it.
    """

    def __init__(self, repository: Repository, scratch: Path) -> None:
        self._repository, self._scratch = repository, scratch
        self.folder = scratch / "git"
        self.index = self.folder / "index"
        self._first_state: dict[str, Fingerprint] = {}

    def environment(self, search_path: str, *, is_confined: bool) -> dict[str, str]:
        """The variables that lead a hook's git here."""
        env = {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self._repository.top),
            "GIT_INDEX_FILE": str(self.index),
            "PATH": f"{self._scratch / 'bin'}{os.pathsep}{search_path}",
        }
        # A git that has neither GIT_DIR nor our script can still stage with this. Unconfined, it
        # could also write a real ref to an object that is about to be thrown away.
        if is_confined:
            env["GIT_OBJECT_DIRECTORY"] = str(self.folder / "objects")
        return env

    async def create(self, index: Path, ignored: Collection[str]) -> None:
        """Make the folder, with a copy of `index`. Git will overlook the `ignored` paths."""
        repository, git = self._repository, self._repository.git
        settings = [*_settings(await git.configuration()), ("core.worktree", str(repository.top))]
        if (algorithm := await git.line("rev-parse", "--show-object-format")) != "sha1":
            settings.append(("extensions.objectformat", algorithm))
        refs = await git.output("for-each-ref", "--format=%(objectname) %(refname) %(symref)")
        branch = (await git.run("symbolic-ref", "--quiet", "HEAD")).stdout
        head = b"ref: " + branch if branch else await git.output("rev-parse", "HEAD")
        shared = await repository.shared_folder()

        def fill() -> None:
            self._borrow(shared)
            shutil.copy2(index, self.index)  # git compares its time with those of the files
            (self.folder / "HEAD").write_bytes(head)
            (self.folder / "config").write_bytes(os.fsencode("".join(map(_as_config, settings))))
            with open(self.folder / "info/exclude", "ab") as file:
                file.writelines(os.fsencode(f"\n/{_as_pattern(path)}\n") for path in ignored)
            self._write_refs(refs)
            self._write_git_script()
            self._first_state = self._state()

        await anyio.to_thread.run_sync(fill)

    def _borrow(self, shared: Path) -> None:
        borrow_objects(self.folder / "objects", shared / "objects")
        for name in ("info", "refs"):
            (self.folder / name).mkdir()
        for path in (shared / "shallow", *shared.glob("info/*")):
            if path.is_file():
                shutil.copyfile(path, self.folder / path.relative_to(shared))
        for path in shared.iterdir():
            if path.is_dir() and path.name not in _WRITTEN_BY_GIT:
                (self.folder / path.name).symlink_to(path)

    def _write_refs(self, listing: bytes) -> None:
        with open(self.folder / "packed-refs", "wb") as packed:
            for target, name, points_to in (line.split(b" ") for line in listing.splitlines()):
                if points_to:
                    path = self.folder / os.fsdecode(name)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(b"ref: %b\n" % points_to)
                elif name != b"refs/stash":  # a hook's `git stash pop` must not find the user's
                    packed.write(b"%b %b\n" % (target, name))

    def _write_git_script(self) -> None:
        repository, script = self._repository, self._scratch / "bin/git"
        values = {
            "git": find_program("git", repository.root),
            "real": repository.git_folder.resolve(),
            "stand_in": self.folder,
            "top": repository.top,
        }
        text = _GIT_SCRIPT.format_map({key: shlex.quote(str(its)) for key, its in values.items()})
        script.parent.mkdir()
        script.write_bytes(os.fsencode(text))
        script.chmod(0o700)

    def has_lost_changes(self) -> bool:
        """Whether hooks changed a ref or a setting, which the repository will not get. Blocks."""
        with suppress(ToolError):
            return self._state() != self._first_state
        return True

    def copy_index(self, copy: Path, max_bytes: int) -> None:
        """Copy the index as hooks left it. Raises `ToolError` if it is no longer a file. Blocks."""
        with Workspace(self._scratch).open("git/index") as file:
            copy.write_bytes(file.read(max_bytes))

    def was_reset(self) -> bool:
        """Whether a hook has run `git reset`, which `git stash` does too."""
        return os.path.lexists(self.folder / "ORIG_HEAD")

    def has_stash(self) -> bool:
        return os.path.lexists(self.folder / "refs/stash")

    def _state(self) -> dict[str, Fingerprint]:
        walk = Workspace(self._scratch).walk
        found = (item for name in ("HEAD", "config", "refs") for item in walk(f"git/{name}"))
        return {path: fingerprint(its) for path, its in found if not stat.S_ISDIR(its.st_mode)}


def _settings(configuration: GitConfiguration) -> Iterable[Setting]:
    # The user's files are read as ever, but an `includeIf gitdir:` in them no longer matches.
    identity = (setting for setting in configuration.users if setting[0].startswith("user."))
    local = (s for s in configuration.local if not _NOT_CARRIED_OVER.fullmatch(s[0]))
    return (*identity, *local, *_OVERRIDES)


def _as_config(setting: Setting) -> str:
    section, _, rest = setting[0].partition(".")
    subsection, dot, name = rest.rpartition(".")
    header = f"{section} {_as_string(subsection)}" if dot else section
    return f"[{header}]\n\t{name} = {_as_string(setting[1])}\n"


def _as_string(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'


def _as_pattern(path: str) -> str:
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))
