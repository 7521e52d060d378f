"""A change to one path: what was there before, and what is there after."""

import copy
import errno
import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, Literal, Self

MAX_EDITABLE_BYTES = 16 * 1024 * 1024
MAX_FILES = 1_000
"""How many files one call may change, and still be undone."""

Kind = Literal["file", "link", "folder"]
Opener = Callable[[], BinaryIO]

_CHUNK_BYTES = 1024 * 1024


class Entry:
    """What is at a path. Two are equal if their kind, mode and content are."""

    def __init__(self, kind: Kind, data: bytes, mode: int) -> None:
        self.kind, self._data = kind, data
        self.mode = mode
        """Permission bits. Always 0o777 for a link."""
        self.size = len(data)

    @property
    def data(self) -> bytes:
        """A file's content, a link's target, or nothing for a folder."""
        return self._data

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def has_content(self) -> bool:
        """False if it is known only by its digest."""
        return True

    @property
    def can_be_shown(self) -> bool:
        """Whether `data` may be asked for, as a diff or a merge does."""
        return self.has_content and self.size <= MAX_EDITABLE_BYTES

    def chunks(self) -> Iterator[bytes]:
        yield self.data

    def with_mode(self, mode: int) -> Self:
        other = copy.copy(self)
        other.mode = mode
        return other

    def holds_same(self, other: "Entry") -> bool:
        """Whether the two are of one kind and content, whatever their modes."""
        if type(self) is type(other) is Entry:
            return (self.kind, self.data) == (other.kind, other.data)
        return (self.kind, self.digest) == (other.kind, other.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and self.mode == other.mode and self.holds_same(other)

    def __hash__(self) -> int:
        return hash((self.kind, self.mode, self.digest))

    def __repr__(self) -> str:
        return f"<{self.kind} {self.mode:03o} {self.digest[:12]}>"


class FileEntry(Entry):
    """A file whose bytes stay on disk, so that memory does not grow with sizes or counts."""

    def __init__(
        self, digest: str, size: int, mode: int, opener: Opener | None, offset: int = 0
    ) -> None:
        super().__init__("file", b"", mode)
        self.digest, self.size = digest, size
        self._opener, self._offset = opener, offset

    @classmethod
    def of(cls, opener: Opener, mode: int, *, size: int, offset: int = 0) -> Self:
        """Read `size` bytes once, for their digest."""
        return cls(_digest(_read(opener, offset, size)), size, mode, opener, offset)

    @property
    def data(self) -> bytes:
        return b"".join(self.chunks())

    @property
    def has_content(self) -> bool:
        return self._opener is not None

    def chunks(self) -> Iterator[bytes]:
        """The content. At its end this raises `OSError`, unless it still has its digest."""
        seen = hashlib.sha256()
        for chunk in _read(self._opener, self._offset, self.size) if self._opener else ():
            seen.update(chunk)
            yield chunk
        if seen.hexdigest() != self.digest:
            raise OSError(errno.EIO, "the content has changed, or its copy is damaged")

    def begins_with(self, other: Entry) -> bool:
        if self._opener is None or self.size <= other.size:
            return False
        return _digest(_read(self._opener, self._offset, other.size)) == other.digest

    def without_content(self) -> "FileEntry":
        return FileEntry(self.digest, self.size, self.mode, None)

    def read_from(self, opener: Opener, size: int) -> None:
        """Use a lasting copy from now on, since the first source is about to change."""
        self._opener, self._offset, self.size = opener, 0, size


def _read(opener: Opener, offset: int, size: int) -> Iterator[bytes]:
    with opener() as file:
        file.seek(offset)
        while chunk := file.read(min(size, _CHUNK_BYTES)):
            size -= len(chunk)
            yield chunk


def _digest(chunks: Iterable[bytes]) -> str:
    seen = hashlib.sha256()
    for chunk in chunks:
        seen.update(chunk)
    return seen.hexdigest()


@dataclass(frozen=True)
class Change:
    """What one path held before and holds after.

    `before` is None for a creation, and `after` for a deletion. A move is one of each.
    """

    path: str
    before: Entry | None
    after: Entry | None

    @property
    def is_of_folder(self) -> bool:
        return all(side is None or side.kind == "folder" for side in (self.before, self.after))

    @property
    def can_be_shown(self) -> bool:
        return all(side is None or side.can_be_shown for side in (self.before, self.after))

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before)


def find_moves(changes: Sequence[Change]) -> dict[str, str]:
    """For each created path that holds just what a deleted one held, that deleted path."""
    gone: defaultdict[Entry, deque[str]] = defaultdict(deque)
    for change in changes:
        if change.before and not change.after and change.before.kind != "folder":
            gone[change.before].append(change.path)
    return {
        change.path: gone[change.after].popleft()
        for change in changes
        if change.after and not change.before and gone.get(change.after)
    }
