"""What was seen during one command, until the model has been told."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import Path

from harness_tools.commands.tracking.checkpoint import RunningCommand
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.results import clip
from harness_tools.sandbox.view import Access, View
from harness_tools.text.quoting import quoted
from harness_tools.workspace.journal import Journal

_NAMED = 20


class ChangeNote(Enum):
    """A kind of note about the paths that a command changed. The value is its wording."""

    CHANGED = "Changed while it ran: {}."
    IGNORED = "Also changed, though git ignores them: {}."
    FORBIDDEN = "The policy does not allow these changes, which are still there: {}. Tell the user."
    UNRECORDED = "Undo does not cover: {}."
    QUARANTINED = (
        "Moved to the byte store, because a command may not create files that run by themselves: "
        "{}. Write such a file with fs_write, which asks the user. If the user made it, tell them "
        "that `harness undo --path` brings it back."
    )
    NOT_QUARANTINED = "These run by themselves and could not be removed: {}. Tell the user."
    LOCKED = (
        "These folders are unreadable or too deep, so their changes are unknown: {}. Tell the user."
    )


class Watch:
    """The changes seen during one command that have not been reported yet."""

    def __init__(self, journal: Journal, call: int) -> None:
        self.journal, self._call = journal, call
        self.in_background = False
        self.failed = False
        """Some changes may have gone unseen."""
        self._paths: defaultdict[ChangeNote, set[str]] = defaultdict(set)
        self.view: View | None = None
        """What the command sees, once it is known to be confined."""
        self._sealed: dict[Path, int | None] = {}

    @property
    def command(self) -> RunningCommand:
        return RunningCommand(self._call, self.in_background)

    async def confine(self, view: View, root: Path) -> None:
        """Remember what the command may not write, so that changes there are not blamed on it."""
        await offload(self._confine, view, root, unless=len(view.places) <= FEW_ITEMS)

    def _confine(self, view: View, root: Path) -> None:
        inside = f"{root}/"
        self._sealed = {
            place: inode(place)
            for place, access in view.places.items()
            if access is not Access.WRITABLE and f"{place}/".startswith(inside)
        }
        self.view = view

    def could_change(self, path: Path) -> bool:
        if self.view is None:
            return True
        place = next(place for place in (path, *path.parents) if place in self.view.places)
        # Replacing a path from outside lifts its mount.
        return not self._sealed.get(place) or self._sealed[place] != inode(place)

    def note(self, kind: ChangeNote, paths: Iterable[str]) -> None:
        self._paths[kind].update(paths)

    async def take_report(self, may_read: Callable[[str], bool]) -> list[str]:
        """Return the notes so far as lines for the model, and forget them."""
        is_small = sum(map(len, list(self._paths.values()))) <= FEW_ITEMS
        return await offload(self._take_report, may_read, unless=is_small)

    def _take_report(self, may_read: Callable[[str], bool]) -> list[str]:
        found, self._paths = self._paths, defaultdict(set)
        lines = [f.value.format(_listed(found[f], may_read)) for f in ChangeNote if found[f]]
        if self.failed:
            lines.append("Its changes could not be recorded, so undo misses them.")
        self.failed = False
        return [f"[{line}]" for line in lines]


def inode(path: Path) -> int | None:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return None


def _listed(paths: set[str], may_read: Callable[[str], bool]) -> str:
    shown = [path for path in sorted(paths) if may_read(path)]
    named = clip(", ".join(map(quoted, shown[:_NAMED])), 600)
    more = f"{len(shown) - _NAMED:,} more" if len(shown) > _NAMED else ""
    hidden = f"{len(paths) - len(shown):,} that the policy hides" if len(shown) < len(paths) else ""
    return ", and ".join(filter(None, [named, more, hidden]))
