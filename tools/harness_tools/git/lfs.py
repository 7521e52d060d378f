"""Git LFS: the one filter that is run, and the upload of its objects.

git-lfs takes programs and addresses from the repository, so each use first checks for those.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.configuration import GitConfiguration
from harness_tools.git.program import error_output
from harness_tools.git.repository import Repository
from harness_tools.process.spawning import find_program
from harness_tools.results import clip

FILTER = "lfs"
MAX_POINTER_BYTES = 1_024
_POINTER = re.compile(rb"version \S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")
_NAMES_A_PROGRAM = re.compile(
    r"lfs\.(?:extension\..*|customtransfer\..*|.*standalonetransferagent)"
)
_NAMES_A_SERVER = re.compile(r"lfs\.(?:push)?url|remote\..*\.lfs(?:push)?url")


def object_of(blob: bytes) -> str | None:
    """The id of the LFS object, if this blob is a pointer to one."""
    found = _POINTER.fullmatch(blob) if len(blob) < MAX_POINTER_BYTES else None
    return found[1].decode() if found else None


def filter_options(configuration: GitConfiguration) -> tuple[str, ...]:
    """The options that switch the user's own LFS filter back on. Empty if it cannot be run."""
    command = dict(configuration.users).get(f"filter.{FILTER}.process")
    if not command or any(key.startswith("lfs.extension.") for key, _ in configuration.local):
        return ()
    return "-c", f"filter.{FILTER}.process={command}", "-c", f"filter.{FILTER}.required=true"


async def require_uploadable(repository: Repository, commit: str) -> None:
    """Refuse unless git-lfs would send objects to the remote's own address, by its own means."""
    git = repository.git
    configuration = await git.configuration()
    committed = await git.run("config", f"--blob={commit}:.lfsconfig", "--list", "--name-only")
    keys = [key for key, _ in configuration.users + configuration.local]
    if not await anyio.to_thread.run_sync(find_program, "git-lfs", repository.root):
        reason = "git-lfs is not installed"
    elif any(_NAMES_A_PROGRAM.fullmatch(key) for key, _ in configuration.local):
        reason = "the repository names a program for Git LFS"
    elif any(map(_NAMES_A_SERVER.fullmatch, keys + committed.stdout.decode("latin-1").split())):
        reason = "Git LFS is set up with an address of its own"
    else:
        return
    raise ToolError(
        "failed", f"The commits' LFS objects cannot be sent, since {reason}. Ask the user to push."
    )


async def upload(repository: Repository, remote: str, objects: Sequence[str], empty: Path) -> None:
    """Send objects to a remote, or to a URL. `empty` is a folder that may be written."""
    # With this as its checkout, git-lfs obeys no `.lfsconfig` that a tool or a command wrote.
    await anyio.Path(empty / ".lfsconfig").touch()
    places = {"GIT_DIR": str(repository.git_folder), "GIT_WORK_TREE": str(empty)}
    git = repository.git_with(places, as_user=True)
    asked = "".join(f"{name}\n" for name in objects).encode()
    sending = ("lfs", "push", "--object-id", "--stdin", "--", remote)
    if (done := await git.run("-C", str(empty), *sending, stdin=asked)).code:
        said = clip(error_output(done), 4_000)
        raise ToolError("failed", f"The LFS objects could not be sent. Tell the user:\n{said}")
