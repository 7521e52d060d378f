"""Matches wildcards in a time that grows only with the pattern's length times the path's.

A pattern is a list of steps: `STAR`, `FOLDERS`, or an expression for a fixed number of characters.
Where another wildcard follows, the earliest place at which some steps fit is as good as any later
one. So that choice is made in an atomic group, and is never tried again.
"""

import re
from collections.abc import Iterable, Sequence

MAX_PATTERN = 4_096
STAR = "[^/]*"
"""Any part of one name."""
FOLDERS = "(?:.+/)?"
"""Any number of folders. It comes first, or after a slash."""
CHARACTER = "[^/]"


def expression(steps: Iterable[str]) -> str:
    """The steps as one regular expression, for `re.DOTALL`. Only `/` itself may match a slash."""
    first, *later = (_within_names(part) for part in _split(steps, FOLDERS))
    settled = "".join(f"(?>(?:.+?/)??{part})" for part in later[:-1])
    return first + settled + (FOLDERS + later[-1] if later else "")


def _within_names(steps: Iterable[str]) -> str:
    return joined_by_stars(["".join(part) for part in _split(steps, STAR)], STAR)


def joined_by_stars(pieces: Sequence[str], star: str) -> str:
    """An expression for these pieces in order, with `star` between each two."""
    first, *later = pieces
    settled = "".join(f"(?>{star}?{piece})" for piece in later[:-1] if piece)
    return first + settled + (star + later[-1] if later else "")


def _split(steps: Iterable[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for step in steps:
        if step == separator:
            parts.append([])
        else:
            parts[-1].append(step)
    return parts


def match_stepwise(steps: Iterable[str], flags: int, path: str) -> bool:
    """Whether the path begins with the steps. Slower than `expression`, but any may be a slash."""
    ends = {0}
    for step in steps:
        if step == STAR:
            for at in range(min(ends), len(path)):
                if at in ends and path[at] != "/":
                    ends.add(at + 1)
        elif step == FOLDERS:
            ends |= {at + 1 for at in range(min(ends) + 1, len(path)) if path[at] == "/"}
        else:
            match = re.compile(step, flags).match
            if not (ends := {found.end() for at in ends if (found := match(path, at))}):
                return False
    return True
