"""Checkouts made for one run, so that the user's own is left alone. Nothing is ever pushed."""

import os
import re
import secrets
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness_bridge.base import locations
from harness_bridge.base.arguments import expect
from harness_bridge.errors import BridgeError
from harness_tools.errors import ToolError
from harness_tools.git.program import Git
from harness_tools.process.threads import finish_in_thread
from harness_tools.project.checks import detect_checks
from harness_tools.text.credentials import find_credentials
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.removal import remove_tree

_INSTALLED = (".venv", "venv", "node_modules", "vendor")
# Over SSH a user name is no secret; over anything else it is where tokens go.
_HOLDS_CREDENTIALS = re.compile(r"(?!ssh://)\w[\w+]*://[^/]*@|(ssh://)?[^/@:]*:[^/@]*@|\w+://.*\?")


def is_ours(root: Path) -> bool:
    """Whether a root is in a worktree or a clone that we made."""
    return root.is_relative_to(locations.checkouts_folder())


def _new_place() -> Path:
    state, checkouts = locations.state_folder(), locations.checkouts_folder()
    try:
        for folder in (state, checkouts):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BridgeError(f"{state}: {error.strerror}. Set HARNESS_BRIDGE_STATE_DIR.") from None
    return checkouts / secrets.token_hex(5)


async def clone(url: str | os.PathLike[str]) -> Path:
    """Clone a repository into the state folder, to be a bridge's root. The caller removes it."""
    expect("The URL", url, str | os.PathLike, "a repository's address or folder")
    url = os.fspath(url)
    if _HOLDS_CREDENTIALS.match(url) or find_credentials(url):
        raise BridgeError(
            "The URL holds credentials, which the model could read in the clone. "
            "Remove them, and use a git credential helper or SSH."
        )
    source, place = _absolute(url), _new_place()
    try:
        # --no-local: shared object files would give the run a way to the original.
        await Git(place.parent, as_user=True).output(
            "clone", "--quiet", "--no-local", "--", source, str(place)
        )
    except ToolError as error:
        raise BridgeError(f"{url} cannot be cloned. {error.message}") from None
    except BaseException:
        # Git was killed before it could clean up.
        await finish_in_thread(partial(remove_tree, place))
        raise
    return place


def _absolute(url: str) -> str:
    return os.path.abspath(url) if os.path.exists(url) else url


async def add_worktree(checkout: Workspace) -> tuple[Workspace, list[str]]:
    """A worktree of HEAD on a new branch, and what the user should know about it."""
    git, place = Git(checkout.root), _new_place()
    branch = f"harness/{place.name}"
    try:
        prefix = await git.line("rev-parse", "--show-prefix")
        await git.output("rev-parse", "--verify", f"HEAD:{prefix}")
        is_dirty = bool(
            await git.output("status", "--porcelain", "--ignore-submodules=dirty", "--", ".")
        )
        await git.output("worktree", "add", "--quiet", "-b", branch, str(place), "HEAD")
    except ToolError as error:
        raise BridgeError(
            f"A worktree needs a git repository in which the root is committed. {error.message}"
        ) from None
    worktree = Workspace(place / prefix)
    notices = [
        f"The run works on branch {branch}. To discard it:",
        # By its last name, which git accepts, so that the line is not folded and can be copied.
        f"git worktree remove -f {place.name} && git branch -d {branch}",
    ]
    if is_dirty:
        notices.append("Your uncommitted changes are not in the worktree.")
    if missing := await finish_in_thread(lambda: sorted(set(_left_behind(checkout, worktree)))):
        notices.append(f"The checks may need {', '.join(missing)}, which git does not carry over.")
    return worktree, notices


def _left_behind(checkout: Workspace, worktree: Workspace) -> Iterator[str]:
    for check in detect_checks(checkout):
        for path in (Path(folder, name) for folder in (".", check.cwd) for name in _INSTALLED):
            if (checkout.root / path).exists() and not (worktree.root / path).exists():
                yield str(path)
