"""A change to one path: what was there before, and what is there after."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

MAX_EDITABLE_BYTES = 16 * 1024 * 1024
MAX_FILES = 1_000
"""How many files one call may change, and still be undone."""

Kind = Literal["file", "link", "folder"]


@dataclass(frozen=True)
class Entry:
    """What is at a path."""

    kind: Kind
    data: bytes
    """A file's content, a link's target, or nothing for a folder."""
    mode: int
    """Permission bits. Always 0o777 for a link."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class Change:
    """What one path held before and holds after.

    `before` is None for a creation, and `after` for a deletion. A move is one of each.
    """

    path: str
    before: Entry | None
    after: Entry | None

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
