"""File names as git prints them, so that no name can pass for another line of a result."""

import codecs
import os
import re
import shlex
from collections.abc import Iterable

_UNUSUAL_TO_GIT = r'\x00-\x1f\x7f"\\'
_BY_GIT = re.compile(f"[{_UNUSUAL_TO_GIT}]")
# Git lets these pass, although many readers break a line at them.
_BY_US = re.compile(f"[{_UNUSUAL_TO_GIT}\x80-\x9f\u2028\u2029]")
_QUOTED = r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*"'
_ESCAPES = dict(zip('\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))


def quoted(path: str) -> str:
    """The name itself, unless it holds a control character, a line break, a quote or a `\\`."""
    return _quoted(path, _BY_US)


def as_in_git_output(path: str) -> str:
    """For finding a name in what git prints. What is shown goes through `quoted`."""
    return _quoted(path, _BY_GIT)


def unquoted(name: str) -> str:
    """A name that git has printed, as it really is."""
    if not re.fullmatch(_QUOTED, name):
        return name
    escaped = name[1:-1].encode(errors="surrogatepass")
    return os.fsdecode(codecs.decode(escaped, "unicode_escape").encode("latin-1"))


def command_line(argv: Iterable[str]) -> str:
    """A command on one line, as a shell takes it. Its words may be file names."""
    return " ".join(shlex.quote(w) if w.isprintable() else _for_shell(w) for w in argv)


def _for_shell(word: str) -> str:
    if (name := quoted(word)) == word:
        return shlex.quote(word)
    return "$'" + name[1:-1].replace("'", "\\'") + "'"


def _quoted(path: str, unusual: re.Pattern[str]) -> str:
    escaped = unusual.sub(_escape, path)
    return path if escaped == path else f'"{escaped}"'


def _escape(found: re.Match[str]) -> str:
    if letter := _ESCAPES.get(found[0]):
        return f"\\{letter}"
    return "".join(f"\\{byte:03o}" for byte in found[0].encode())
