"""The lines of one .gitignore, with the meaning that git gives them.

Git matches bytes, so patterns and paths are both held as Latin-1.
"""

import codecs
import os
import re
from itertools import groupby

from harness_policy.wildcards import CHARACTER, FOLDERS, MAX_PATTERN, STAR, expression

_MEMBER = r"\[:[^\]]*:\]|(?:\\.|[^\\])(?:-(?:\\.|[^\\\]]))?"
# No `*+` follows a group: Python before 3.11.5 matches that wrongly.
_PIECE = re.compile(
    rf"\*+|\\.|\[(?P<negated>[!^]?+)(?P<members>(?>(?>{_MEMBER})(?:(?!\])(?>{_MEMBER}))*))\]|."
)
_WITHOUT_TRAILING_SPACES = re.compile(r"(?: *+(?:\\.?|[^\\ ]))*")
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


class _MatchesNothingError(Exception):
    """Git passes over a faulty line, and obeys the others."""


class IgnoreRules:
    """The rules in the bytes of a .gitignore."""

    def __init__(self, data: bytes) -> None:
        lines = data.removeprefix(codecs.BOM_UTF8).decode("latin-1").split("\n")
        rules = filter(None, map(_rule, reversed(lines)))
        self._runs = [
            (re.compile("|".join(source for source, _ in run), re.DOTALL), ignores)
            for ignores, run in groupby(rules, key=lambda rule: rule[1])
        ]

    def ignores(self, path: str) -> bool | None:
        """What the last line that matches the path itself says, if any. A folder ends in `/`."""
        if not path.isascii():
            path = os.fsencode(path).decode("latin-1")
        return next((ignores for run, ignores in self._runs if run.match(path)), None)


def _rule(line: str) -> tuple[str, bool] | None:
    """A line's expression, and whether what it matches is ignored."""
    if line.startswith("#") or len(line) > MAX_PATTERN:
        return None
    kept = _WITHOUT_TRAILING_SPACES.match(line.removesuffix("\r").partition("\0")[0])
    assert kept is not None
    body = kept[0].removeprefix("!")
    pattern = body.removesuffix("/")
    if not pattern.removeprefix("/") or pattern.endswith("/"):
        return None
    try:
        steps = _steps(pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}")
    except _MatchesNothingError:
        return None
    end = r"(?<!/)/\Z" if body.endswith("/") else r"(?<!/)/?\Z"
    return expression([*steps, end]), not line.startswith("!")


def _steps(pattern: str) -> list[str]:
    steps: list[str] = []
    at = 0
    while piece := _PIECE.match(pattern, at):
        text, begins_name, at = piece[0], at == 0 or pattern[at - 1] == "/", piece.end()
        if text in ("[", "\\"):
            raise _MatchesNothingError
        if piece["members"]:
            members = "".join(map(_member, re.findall(_MEMBER, piece["members"])))
            steps.append(f"(?!/)[{'^' if piece['negated'] else ''}{members}]")
        elif not text.startswith("*"):
            steps.append(CHARACTER if text == "?" else re.escape(text[-1]))
        elif text == "*" or not begins_name:
            steps.append(STAR)
        elif pattern.startswith("/", at):
            steps.append(FOLDERS)
            at += 1
        elif at == len(pattern) or pattern.startswith("\\/", at):
            steps += [FOLDERS, CHARACTER, STAR]
        else:
            steps.append(STAR)
    return steps


def _member(text: str) -> str:
    if text.startswith("[:"):
        if text[2:-2] not in _CLASSES:
            raise _MatchesNothingError
        return _CLASSES[text[2:-2]]
    characters: list[str] = re.findall(r"\\?(.)", text)
    low, high = characters[0], characters[-1]
    return re.escape(low) + (f"-{re.escape(high)}" if high > low else "")
