"""Leads a hook's git to a stand-in git folder: by mounts under bubblewrap, else by variables."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness_tools.git.repository import Repository
from harness_tools.git.staging import borrow_objects
from harness_tools.process.spawning import find_program
from harness_tools.sandbox.sharing import NOTHING_SHARED, Sharing
from harness_tools.sandbox.view import Access, View

# As deep as `objects`, so that the relative paths of that store's own alternates still hold.
_BORROWED = "borrowed-objects"

# This comes first in a hook's PATH. No setting keeps git off ignored files, and there may be too
# many to copy, so it refuses the two commands that remove them from our repository.
_GIT_SCRIPT = """\
#!/bin/sh
git={git} real={real} stand_in={stand_in} top={top}
removes_ignored() {{
    while :; do
        case $1 in
        -C | -c | --config-env | --namespace | --work-tree) shift 2 ;;
        -*) shift ;;
        clean | stash) break ;;
        *) return 1 ;;
        esac
    done
    found=1
    for word; do
        case $1:$word in
        *:--) break ;;
        clean:--dry-run) return 1 ;;
        stash:--al*) found=0 ;;
        *:--* | clean:-e* | stash:-m*) ;;
        clean:-*n*) return 1 ;;
        clean:-*[xX]* | stash:-*a*) found=0 ;;
        esac
    done
    return $found
}}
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
is_ours() {{ [ "$(CDPATH= repository "$@" 2>/dev/null)" = "$real" ]; }}
{redirect}
if removes_ignored "$@" && {{ [ "$GIT_DIR" = "$stand_in" ] || is_ours "$@"; }}; then
    echo "git $*: refused, since it removes ignored files that could not be put back" >&2
    exit 1
fi
exec "$git" "$@"
"""
# lint-staged drops GIT_DIR, and a test that makes a repository of its own must not inherit it.
# So this sets the variable exactly where git would find our repository.
_REDIRECT = """\
[ "$GIT_DIR" = "$stand_in" ] && unset GIT_DIR
[ "$GIT_WORK_TREE" = "$top" ] && unset GIT_WORK_TREE
[ "$GIT_INDEX_FILE" = "$stand_in/index" ] && unset GIT_INDEX_FILE
is_ours "$@" && export GIT_DIR="$stand_in"
"""


@dataclass(frozen=True)
class Redirection:
    """What to start a hook with, besides what any command gets."""

    env: Mapping[str, str] = field(default_factory=dict)
    writable: Sequence[Path] = ()
    sharing: Sharing = NOTHING_SHARED


def by_mounts(
    repository: Repository, stand_in: Path, shared: Path, lent: Collection[str], search_path: str
) -> Redirection:
    """Show the stand-in at the git folder's own place, where every program finds it. Blocks.

    It gets the objects of the `shared` git folder, and the folders in it that are `lent`.
    """
    real = repository.git_folder.resolve()
    sources = {real / _BORROWED: shared / "objects"}
    (stand_in / _BORROWED).mkdir()
    borrow_objects(stand_in / "objects", real / _BORROWED)
    for name in lent:
        if real == shared and not (shared / name).is_symlink():
            (stand_in / name).mkdir()
            sources[real / name] = shared / name
        else:  # what it leads to is not covered, and stays as hidden or visible as it is
            (stand_in / name).symlink_to((shared / name).resolve())

    def show(view: View) -> View:
        places = {
            place: access
            for place, access in view.places.items()
            if not place.is_relative_to(real)
            or (access is Access.HIDDEN and not sources.keys().isdisjoint(place.parents))
        }
        for place in sources:
            is_hidden = view.places.get(place) is Access.HIDDEN
            places[place] = Access.HIDDEN if is_hidden else Access.READ_ONLY
        places[real] = Access.WRITABLE
        return replace(view, places=places, sources={**view.sources, **sources, real: stand_in})

    # As git sets it: where it is relative, it also suits a repository that a hook makes.
    index = ".git/index" if real == repository.top / ".git" else str(real / "index")
    env = {"GIT_INDEX_FILE": index, "PATH": _with_script(repository, stand_in, search_path, "")}
    return Redirection(env, [stand_in], Sharing(adapt=show))


def by_variables(
    repository: Repository, stand_in: Path, shared: Path, lent: Collection[str], search_path: str
) -> Redirection:
    """Like `by_mounts`, where nothing can be mounted. A program can get past this. Blocks."""
    borrow_objects(stand_in / "objects", shared / "objects")
    for name in lent:
        (stand_in / name).symlink_to(shared / name)
    env = {
        "GIT_DIR": str(stand_in),
        "GIT_WORK_TREE": str(repository.top),
        "GIT_INDEX_FILE": str(stand_in / "index"),
        "PATH": _with_script(repository, stand_in, search_path, _REDIRECT),
    }
    return Redirection(env, [stand_in])


def _with_script(repository: Repository, stand_in: Path, search_path: str, redirect: str) -> str:
    """Write the `git` script, and return a search path that starts with it."""
    values = {
        "git": find_program("git", repository.root),
        "real": repository.git_folder.resolve(),
        "stand_in": stand_in,
        "top": repository.top,
    }
    words = {key: shlex.quote(str(its)) for key, its in values.items()}
    text = _GIT_SCRIPT.format(redirect=redirect, **words)
    script = stand_in.with_name("bin") / "git"
    script.parent.mkdir()
    script.write_bytes(os.fsencode(text))
    script.chmod(0o700)
    return f"{script.parent}{os.pathsep}{search_path}"
