"""From the words that a model sent to the program that runs."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.process.spawning import is_executable

_JOINERS = ("|", "||", "&&")
_REDIRECTIONS = ("2>&1", "2>/dev/null", ">/dev/null")
_ONE_AT_A_TIME = (
    "No shell runs, so there are no pipes, redirections or chains. Run each command in a call "
    "of its own. Long output is cut for you, and cmd_poll pages through the rest."
)


def locate(name: str, folder: Path, search_path: str) -> str | None:
    """Find a program. Links stay unresolved, since a virtual environment depends on them."""
    places = [str(folder)] if "/" in name else search_path.split(os.pathsep)
    paths = (os.path.join(folder, place, name.removeprefix("./")) for place in places)
    return next(filter(is_executable, paths), None)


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
        raise ToolError(
            "invalid",
            "A call cannot set variables. Leave it out, or ask the user to add it to "
            "commands.env in the policy.",
        )
    if name.split()[:1] == ["cd"]:
        raise ToolError("invalid", "No shell runs. Name the folder in cwd, without cd.")
    if re.search(r"[\s|;&<>]", name) and not locate(name, folder, search_path):
        raise ToolError("invalid", argv_advice(" ".join(argv)))
    for word, following in pairwise([*argv[1:], ""]):
        if word in _REDIRECTIONS or (word in _JOINERS and locate(following, folder, search_path)):
            raise ToolError("invalid", _ONE_AT_A_TIME)


def argv_advice(line: str) -> str:
    """What to tell a model that sent a shell line."""
    lexer = shlex.shlex(line[:1000], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = line[:1000].split()
    first = next((n for n, word in enumerate(words) if re.fullmatch(r"[|;&<>]+", word)), None)
    advice = "" if first is None else f" {_ONE_AT_A_TIME}"
    return f"argv takes one word per item, like this: {json.dumps(words[:first])}.{advice}"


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
