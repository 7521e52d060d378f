"""Git LFS without its program, which would take further programs from the repository."""

import hashlib
import re
from pathlib import Path

from harness_tools.git.branching.trees import TreeEntry
from harness_tools.text.changes import Entry, FileEntry

_VERSION = "version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(rf"{re.escape(_VERSION)}oid sha256:([0-9a-f]{{64}})\nsize (\d+)\n".encode())
_MAX_POINTER = 1_024


def is_pointed_at(file: Entry, stored: TreeEntry) -> bool:
    """Whether what git has stored is the pointer to this file's content."""
    pointer = f"{_VERSION}oid sha256:{file.digest}\nsize {file.size}\n"
    algorithm = "sha1" if len(stored.id) == 40 else "sha256"
    blob = f"blob {len(pointer)}\0{pointer}".encode()
    return hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest() == stored.id


def content_of(pointer: Entry, store: Path) -> Entry | None:
    """What a file stands for, or None if the store lacks that. Its digest is checked on reading."""
    if pointer.size > _MAX_POINTER or _VERSION.encode() not in pointer.data:
        return pointer  # committed without LFS, or empty
    if not (found := _POINTER.fullmatch(pointer.data)):
        return None
    digest, size = found[1].decode(), int(found[2])
    path = store / "objects" / digest[:2] / digest[2:4] / digest
    if not path.is_file() or path.stat().st_size != size:
        return None
    return FileEntry(digest, size, pointer.mode, lambda: path.open("rb"))
