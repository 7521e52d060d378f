"""A search's pattern as options for ripgrep."""

import re

from harness_tools.errors import ToolError
from harness_tools.results import valid_unicode

# To match across lines, ripgrep holds a whole file in memory, on each of its threads.
MAX_MULTILINE_BYTES = 64 * 1024 * 1024

# An escape, the beginning or end of a character class, or a line break.
_TOKEN = re.compile(r"\\.|\[\^?\]?|\]|\n", re.DOTALL)
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_VERBOSE = re.compile(r"\(\?[a-zA-Z]*x")


def pattern_options(pattern: str, *, literal: bool, across_lines: bool) -> list[str]:
    if "\0" in pattern or valid_unicode(pattern) != pattern:
        raise ToolError("invalid", "The pattern holds NUL or broken Unicode. Take that out.")
    if not across_lines:
        return ["--crlf", f"--regexp={pattern}", *(["--fixed-strings"] if literal else [])]
    pattern = _with_any_line_end(_SPECIAL.sub(r"\\\g<0>", pattern) if literal else pattern)
    return ["--crlf", "--multiline", f"--max-filesize={MAX_MULTILINE_BYTES}", f"--regexp={pattern}"]


def _with_any_line_end(pattern: str) -> str:
    """A model reads CRLF as LF, so its line break stands for either."""
    breaks = ("\\n",) if _VERBOSE.match(pattern) else ("\\n", "\n")
    open_classes = 0

    def rewritten(token: re.Match[str]) -> str:
        nonlocal open_classes
        if token[0].startswith("["):
            open_classes += 1
        elif token[0] == "]" and open_classes:
            open_classes -= 1
        return r"(?:\r?\n)" if token[0] in breaks and not open_classes else token[0]

    return _TOKEN.sub(rewritten, pattern)
