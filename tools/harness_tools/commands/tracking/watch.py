"""What was seen during one command, until the model has been told."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import Enum

from harness_tools.changes import Journal
from harness_tools.results import clip

_NAMED = 20


class Finding(Enum):
    CHANGED = "Changed while it ran: {}."
    FORBIDDEN = "The policy does not allow these changes, which are still there: {}. Undo them."
    UNRECORDED = "Undo does not cover: {}."
    QUARANTINED = (
        "Moved to the byte store, because a command may not create files that run by themselves: "
        "{}. Write such a file with fs_write, which asks the user."
    )
    NOT_QUARANTINED = "These run by themselves and could not be taken away: {}. Tell the user."
    LOCKED = (
        "These folders cannot be read any more, so their changes are unknown: {}. Tell the user."
    )


class Watch:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.in_background = False
        self.failed = False
        """Some changes may have gone unseen."""
        self._paths: defaultdict[Finding, set[str]] = defaultdict(set)

    def note(self, finding: Finding, paths: Iterable[str]) -> None:
        self._paths[finding].update(paths)

    def take_report(self, may_read: Callable[[str], bool]) -> list[str]:
        found, self._paths = self._paths, defaultdict(set)
        lines = [f.value.format(_listed(found[f], may_read)) for f in Finding if found[f]]
        lines += ["Its changes could not be recorded, so undo misses them."] * self.failed
        self.failed = False
        return [f"[{line}]" for line in lines]


def _listed(paths: set[str], may_read: Callable[[str], bool]) -> str:
    shown = [path for path in sorted(paths) if may_read(path)]
    named = clip(", ".join(shown[:_NAMED]), 600)
    more = f"{len(shown) - _NAMED:,} more" * (len(shown) > _NAMED)
    hidden = f"{len(paths) - len(shown):,} that the policy hides" * (len(shown) < len(paths))
    return ", and ".join(filter(None, [named, more, hidden]))
