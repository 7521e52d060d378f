"""From the words that a model sent to the program that runs."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from harness_tools.errors import ToolError
from harness_tools.process.spawning import is_executable
from harness_tools.results import valid_unicode

_JOINERS = ("|", "||", "&&")
_REDIRECTIONS = ("2>&1", "2>/dev/null", ">/dev/null")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_QUOTED_OR_STREAM = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*")|(?<=\s)\d(?=[<>])""")
_MAX_VARIABLES = 100
_MAX_ADVISED = 1_000
_ONE_AT_A_TIME = (
    "No shell runs, so there are no pipes, redirections or chains. Both streams are returned, and "
    "the arguments tail and grep select lines. Run each further command in a call of its own."
)


def locate(
    name: str, folder: Path, search_path: str, confined_to: Path | None = None
) -> str | None:
    """Find a program. Links stay unresolved, since a virtual environment depends on them.

    In a sandbox's root, `confined_to`, a dangling link counts: it may lead into an overlay.
    """

    def is_program(path: str) -> bool:
        is_ours = confined_to is not None and path.startswith(f"{confined_to}/")
        return is_executable(path) or (
            is_ours and os.path.islink(path) and not os.path.exists(path)
        )

    places = [str(folder)] if "/" in name else search_path.split(os.pathsep)
    paths = (os.path.join(folder, place, name.removeprefix("./")) for place in places)
    return next(filter(is_program, paths), None)


def refuse_shell_syntax(argv: Sequence[str], folder: Path, search_path: str) -> None:
    """Raise `ToolError` for an argv that needs a shell, with advice on what to send.

    This comes before the decision, because a denial would not tell the model what is wrong.
    """
    name = argv[0]
    try:
        if not name or any(b"\0" in os.fsencode(word) for word in argv):
            raise ValueError
    except ValueError:
        raise ToolError(
            "invalid", "The program's name is empty, or a word holds NUL or broken Unicode."
        ) from None
    if re.match(r"\w+=", name):
        raise ToolError("invalid", argv_advice(name) if len(argv) == 1 else _corrected(argv))
    if name.split()[:1] == ["cd"]:
        raise ToolError("invalid", "No shell runs. Name the folder in cwd, without cd.")
    if re.search(r"[\s|;&<>]", name) and not locate(name, folder, search_path):
        raise ToolError("invalid", argv_advice(f"{name} {shlex.join(argv[1:])}"))
    for word, following in pairwise([*argv[1:], ""]):
        if word in _REDIRECTIONS or (word in _JOINERS and locate(following, folder, search_path)):
            raise ToolError("invalid", _corrected(argv))


def checked_variables(env: Mapping[str, str]) -> Mapping[str, str]:
    """The variables of a call. Raises `ToolError` for one that no program can be given."""
    if len(env) > _MAX_VARIABLES:
        raise ToolError("too_large", f"env takes at most {_MAX_VARIABLES} variables.")
    for name, value in env.items():
        if not _VARIABLE.fullmatch(name):
            raise ToolError("invalid", f"{name[:100]!r} in env is not the name of a variable.")
        if "\0" in value or valid_unicode(value) != value:
            raise ToolError("invalid", f"{name[:100]} in env holds NUL or broken Unicode.")
    return env


def argv_advice(line: str) -> str:
    """What to tell a model that sent a shell line."""
    # The number of a redirected stream belongs to the redirection.
    line = _QUOTED_OR_STREAM.sub(lambda found: found[1] or "", line[:_MAX_ADVISED])
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|;&<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        words = line.split()
    return f"argv takes one word per item. {_corrected(words)}"


def _corrected(words: Sequence[str]) -> str:
    """The call that does what a shell would do with the first command of these words."""
    words, call = list(words), dict[str, Any]()
    while words and re.match(r"\w+=", words[0]):
        name, _, value = words.pop(0).partition("=")
        call.setdefault("env", {})[name] = value
    is_syntax = [w in _REDIRECTIONS or re.fullmatch(r"[|;&<>]+", w) is not None for w in words]
    end = is_syntax.index(True) if any(is_syntax) else len(words)
    rest = words[end:]
    while "|" in rest:
        rest = rest[rest.index("|") + 1 :]
        match list(takewhile(lambda word: word != "|", rest)):
            case ["tail", "-n", number] | ["tail", number] if _is_count(number):
                call["tail"] = int(number.removeprefix("-"))
            case ["grep", "-E", pattern]:
                call["grep"] = pattern
            case ["grep", pattern]:
                call["grep"] = pattern.replace("\\|", "|")
    sent = json.dumps(words[:end]) + (f", with {json.dumps(call)[1:-1]}" if call else "")
    advice = f"Send this argv: {sent}." if len(sent) <= 2 * _MAX_ADVISED else ""
    if "env" in call:
        advice += " Variables go in env, or for all commands in commands.env of the policy."
    return (f"{advice} {_ONE_AT_A_TIME}" if end < len(words) else advice).lstrip()


def _is_count(word: str) -> bool:
    return re.fullmatch(r"-?[1-9][0-9]{0,5}", word) is not None


def as_seen_from_root(argv: Sequence[str], root: Path, cwd: str) -> tuple[str, ...]:
    """The argv for the policy, whose rules name a relative program from the root.

    Otherwise a rule for `./test.sh` would cover any `test.sh` that the model cares to write, and
    one for `scripts/*` would cover `scripts/../anything`.
    """
    name, *rest = argv
    climbs = ".." in name.split("/")
    if "/" in name and (climbs or (cwd != "." and not os.path.isabs(name))):
        folder, base = os.path.split(os.path.join(root, cwd, name))
        path = Path(os.path.realpath(folder) if climbs else folder, base)
        name = f"./{path.relative_to(root)}" if path.is_relative_to(root) else str(path)
    return (name, *rest)
