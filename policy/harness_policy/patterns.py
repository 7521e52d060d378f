"""The three pattern languages of a rule: paths, commands and hosts.

Each matches in two ways. Exactly, for what a rule allows; and generously, for what it denies or
asks about, so that another spelling of the same thing does not slip past.
"""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern


class PathPatterns:
    """A list in gitignore syntax. What covers a folder covers all in it; `!` excludes."""

    def __init__(self, patterns: Iterable[str], *, anchored: bool, generous: bool) -> None:
        flags = re.DOTALL | (re.IGNORECASE if generous else 0)
        translated = [_translate(pattern, anchored) for pattern in patterns]
        # The last pattern to match wins, so neighbours of one sign can share an expression.
        self._runs: list[tuple[re.Pattern[str], bool]] = [
            (re.compile("|".join(f"(?:{source})" for source, _ in run), flags), includes)
            for includes, run in groupby(reversed(translated), key=lambda pair: pair[1])
        ]

    def match(self, path: str) -> bool:
        if not path.isascii():
            path = unicodedata.normalize("NFC", path)
        for expression, includes in self._runs:
            if expression.match(path):
                return includes
        return False


def _translate(pattern: str, anchored: bool) -> tuple[str, bool]:
    includes = not pattern.startswith("!")
    body = unicodedata.normalize("NFC", pattern.removeprefix("!")).replace("\\", "/")
    parts = [part for part in body.split("/") if part not in ("", ".")]
    if not body.strip():
        raise ValueError("a path pattern is empty; write '**' for every path")
    if ".." in parts or re.match(r"~/|[A-Za-z]:/", body):
        raise ValueError(f"{pattern!r} leaves the root; write paths relative to it, like 'src/'")
    if not parts:
        return ".", includes
    prefix = "/" if anchored or body.startswith(("/", "./")) or len(parts) > 1 else "/**/"
    source, _ = GitIgnoreBasicPattern.pattern_to_regex(prefix + "/".join(parts))
    if not isinstance(source, str):
        raise ValueError(f"{pattern!r} matches nothing; write a path like 'src/' or '**/*.md'")
    return re.sub(r"(?:\(\?:/\|\$\)|/\?\$)$", r"(?:/|\\Z)", source), includes


class CommandPattern:
    """Words, where `*` globs within a word and a last `...` stands for any further arguments."""

    def __init__(self, text: str, *, generous: bool) -> None:
        words = split_command(text)
        self._open_ended = words[-1] == "..."
        if self._open_ended:
            words.pop()
        if not words or "..." in words:
            raise ValueError(f"{text!r}: '...' may only come last, after a program name")
        self._generous = generous
        if generous:
            words[0] = _program_name(words[0])
        self._words = [
            re.compile(".*".join(map(re.escape, word.split("*"))), re.DOTALL) for word in words
        ]

    def match(self, argv: Sequence[str]) -> bool:
        if not argv:
            return False
        if self._generous:
            program, *wanted = self._words
            remaining = iter(argv[1:])
            return bool(program.fullmatch(_program_name(argv[0]))) and all(
                any(map(word.fullmatch, remaining)) for word in wanted
            )
        extra = len(argv) - len(self._words)
        return (extra == 0 or (extra > 0 and self._open_ended)) and all(
            word.fullmatch(argument) for word, argument in zip(self._words, argv, strict=False)
        )


def split_command(text: str) -> list[str]:
    """The words of a command in a policy file: quoted like a shell's, never run by one."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise ValueError(f"{text!r} has an unclosed quote") from None
    if not words:
        raise ValueError("a command is empty; write one like 'pytest -q'")
    if operator := next((word for word in words if word in ("|", "||", "&&")), None):
        raise ValueError(f"{text!r} holds {operator!r}, but no shell runs; list each command alone")
    return words


def _program_name(word: str) -> str:
    return word.rpartition("/")[2].casefold()


class HostPattern:
    """A host name, `*.name` for the hosts below it, or `*` for all."""

    def __init__(self, text: str) -> None:
        self._name = _host_name(text)
        if not re.fullmatch(r"\*|(\*\.)?[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", self._name):
            raise ValueError(f"{text!r} is not a host; write 'example.org' or '*.example.org'")

    def match(self, host: str) -> bool:
        if self._name.startswith("*"):
            return _host_name(host).endswith(self._name[1:])
        return _host_name(host) == self._name


def _host_name(text: str) -> str:
    name = text.lower().rstrip(".")
    return name if name.isascii() else name.encode("idna").decode()
