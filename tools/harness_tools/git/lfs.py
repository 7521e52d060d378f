"""Git LFS: its pointers, the one filter that is run, and the upload of its objects.

git-lfs takes programs and addresses from the repository, so each use first checks for those.
"""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.configuration import GitConfiguration
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.program import Git, error_output
from harness_tools.git.repository import Repository
from harness_tools.process.spawning import find_program
from harness_tools.results import clip
from harness_tools.text.changes import Entry, FileEntry
from harness_tools.workspace.paths import Workspace

FILTER = "lfs"
MAX_POINTER_BYTES = 1_024
_POINTER = re.compile(rb"version \S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")
_VERSION = "version https://git-lfs.github.com/spec/v1\n"
# With no extension, so that the stored object is the file itself.
_PLAIN = re.compile(rf"{re.escape(_VERSION)}oid sha256:([0-9a-f]{{64}})\nsize (\d+)\n".encode())
_NAMES_A_PROGRAM = re.compile(
    r"lfs\.(?:extension\..*|customtransfer\..*|.*standalonetransferagent)"
)
_NAMES_A_SERVER = re.compile(r"lfs\.(?:push)?url|remote\..*\.lfs(?:push)?url")


def object_of(blob: bytes) -> str | None:
    """The id of the LFS object, if this blob is a pointer to one."""
    found = _POINTER.fullmatch(blob) if len(blob) < MAX_POINTER_BYTES else None
    return found[1].decode() if found else None


def content_of(pointer: Entry, store: Path) -> Entry | None:
    """What a file stands for, or None if the store lacks that. Its digest is checked on reading."""
    if pointer.size > MAX_POINTER_BYTES or _VERSION.encode() not in pointer.data:
        return pointer  # committed without LFS, or empty
    if not (found := _PLAIN.fullmatch(pointer.data)):
        return None
    digest, size = found[1].decode(), int(found[2])
    path = store / "objects" / digest[:2] / digest[2:4] / digest
    if not path.is_file() or path.stat().st_size != size:
        return None
    return FileEntry(digest, size, pointer.mode, lambda: path.open("rb"))


async def merely_touched(
    git: Git, folder: Path, changed: Collection[str], comparison: Sequence[str] = ("diff-files",)
) -> set[str]:
    """Those of the `changed` files in `folder` that hold just what their pointers stand for.

    Without the filter, git's `comparison` takes each that was written lately for modified.
    """
    if not changed or FILTER not in (await git.configuration()).subsections("filter"):
        return set()
    filters = await git.attribute("filter", changed)
    if FILTER not in filters.values():
        return set()
    fields = await git.fields(*comparison, "--raw", "-z", "--relative", SUBMODULES_UNENTERED, "--")

    def find() -> Iterator[str]:
        disk = Workspace(folder)
        for record, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, stored, _, status = record.removeprefix(":").split()
            if filters.get(path) == FILTER and (status, old_mode) == ("M", new_mode):
                with suppress(ToolError):  # one that cannot be read counts as changed
                    if (file := disk.reference(path)) and _is_pointed_at(file, stored):
                        yield path

    return await anyio.to_thread.run_sync(lambda: set(find()))


def _is_pointed_at(file: Entry, blob_id: str) -> bool:
    pointer = f"{_VERSION}oid sha256:{file.digest}\nsize {file.size}\n"
    algorithm = "sha1" if len(blob_id) == 40 else "sha256"
    blob = f"blob {len(pointer)}\0{pointer}".encode()
    return hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest() == blob_id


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
