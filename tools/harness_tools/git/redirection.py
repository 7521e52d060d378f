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

# lint-staged drops GIT_DIR, and a test that makes a repository of its own must not inherit it.
# So this comes first in PATH, and sets the variable exactly where git would find our repository.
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
[ "$(CDPATH= repository "$@" 2>/dev/null)" = "$real" ] && export GIT_DIR="$stand_in"
exec "$git" "$@"
"""


@dataclass(frozen=True)
class Redirection:
    """What to start a hook with, besides what any command gets."""

    env: Mapping[str, str] = field(default_factory=dict)
    writable: Sequence[Path] = ()
    sharing: Sharing = NOTHING_SHARED


def by_mounts(
    repository: Repository, stand_in: Path, shared: Path, lent: Collection[str]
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
    return Redirection({"GIT_INDEX_FILE": index}, [stand_in], Sharing(adapt=show))


def by_variables(
    repository: Repository, stand_in: Path, shared: Path, lent: Collection[str], search_path: str
) -> Redirection:
    """Like `by_mounts`, where nothing can be mounted. A program can get past this. Blocks."""
    borrow_objects(stand_in / "objects", shared / "objects")
    for name in lent:
        (stand_in / name).symlink_to(shared / name)
    values = {
        "git": find_program("git", repository.root),
        "real": repository.git_folder.resolve(),
        "stand_in": stand_in,
        "top": repository.top,
    }
    text = _GIT_SCRIPT.format_map({key: shlex.quote(str(its)) for key, its in values.items()})
    script = stand_in.with_name("bin") / "git"
    script.parent.mkdir()
    script.write_bytes(os.fsencode(text))
    script.chmod(0o700)
    env = {
        "GIT_DIR": str(stand_in),
        "GIT_WORK_TREE": str(repository.top),
        "GIT_INDEX_FILE": str(stand_in / "index"),
        "PATH": f"{script.parent}{os.pathsep}{search_path}",
    }
    return Redirection(env, [stand_in])
