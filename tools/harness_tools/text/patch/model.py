"""The parsed form of a patch, which both formats share."""

import re
from dataclasses import dataclass, field

from harness_tools.errors import ToolError

_NUMBERS = re.compile(r"@@+ *-(\d{1,12})(?:,(\d{1,12}))? +\+\d+(?:,(\d{1,12}))?")
_NO_NUMBERS = re.compile(r"^(?:\.\.\. *)?@@(?: |$)| @@$")


@dataclass(slots=True)
class Hunk:
    """One run of context, removed and added lines, with what the patch says of its place."""

    lines: list[tuple[str, str]] = field(default_factory=list)
    """A mark (space, `-` or `+`) and a line. It has its end, unless the patch says it has none."""
    anchors: list[str] = field(default_factory=list)
    """Lines that come before the hunk, outermost first."""
    position: int | None = None
    """How many lines the patch says come before the hunk."""
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        return [line for mark, line in self.lines if mark != "+"]

    @property
    def new(self) -> list[str]:
        return [line for mark, line in self.lines if mark != "-"]

    def add_heading(self, line: str) -> tuple[int, int] | None:
        """Take the place from an `@@` line. Returns its counts of old and new lines, if any."""
        if numbers := _NUMBERS.match(line):
            old, new = int(numbers[2] or 1), int(numbers[3] or 1)
            self.position = max(int(numbers[1]) - (old > 0), 0)
            return old, new
        if anchor := _NO_NUMBERS.sub("", line[2:].strip()).strip():
            self.anchors.append(anchor)
        return None

    def extend(self, body: list[str]) -> None:
        """Add lines as the patch has them, without their line feeds."""
        # An empty line is context that lost its space, except at the end, where it is padding.
        length = len(body)
        while length and not body[length - 1]:
            length -= 1
        for line in body[:length]:
            if line in ("", "\r"):
                self.lines.append((" ", f"{line}\n"))
            elif not line.startswith("\\"):
                self.lines.append((line[0], f"{line[1:]}\n"))
            elif self.lines:
                mark, text = self.lines[-1]
                self.lines[-1], self.at_end = (mark, text.removesuffix("\n")), True


@dataclass(slots=True)
class FilePatch:
    """All that a patch does to one file."""

    source: str | None
    """None for a new file."""
    target: str | None
    """None for a deletion."""
    hunks: list[Hunk] = field(default_factory=list)
    executable: bool | None = None
    copies: bool = False

    @property
    def starts_from_nothing(self) -> bool:
        """As in `@@ -0,0`, which is how `diff -N` and many models mark a new file."""
        return len(self.hunks) == 1 and self.hunks[0].position == 0 and not self.hunks[0].old

    @property
    def shows_bom(self) -> bool:
        """Git takes a byte order mark for part of the first line."""
        return any(line.startswith("\ufeff") for hunk in self.hunks[:1] for line in hunk.old[:1])


def is_hunk_line(line: str) -> bool:
    return line[:1] in " +-" or line == "\r" or line.startswith("\\ ")


def malformed(index: int, problem: str) -> ToolError:
    return ToolError("invalid", f"Line {index + 1} of the patch: {problem}")


def unmarked(index: int) -> ToolError:
    return malformed(
        index, "each line of a hunk must begin with a space, '-' or '+'. Leave out any prose."
    )
