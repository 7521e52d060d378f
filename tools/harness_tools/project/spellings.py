"""Sees through the ways to start one program: `pytest`, `python -m pytest`, `uv run pytest`."""

import re
import shlex
from collections.abc import Sequence
from itertools import dropwhile

from harness_tools.project.runners import RUNNERS, Runner

Words = tuple[str, ...]

NODE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_INSTALLED = re.compile(r"(\./)?(\.venv/bin|node_modules/\.bin)/(?=[\w.-]+\Z)")
_PYTHON = re.compile(r"python(3(\.\d+)?)?")
_MODULES = ("pytest", "unittest", "ruff", "flake8", "black", "mypy", "pyright")
_PYTHON_SCRIPTS = ("manage.py", "tests/runtests.py")
_NODE_PROGRAMS = ("jest", "vitest", "mocha", "eslint", "prettier", "tsc")
_OTHER_NAMES = {
    "py.test": "pytest",
    "./mvnw": "mvn",
    "./gradlew": "gradle",
    **{f"./{script}": script for script in _PYTHON_SCRIPTS},
}
_QUIET = ("-s", "--silent")
_GRADLE_TASK = re.compile(r"[\w:-]*:test")
_MAX_SCRIPT = 2_000


def plain(argv: Words, manager: str) -> Words:
    """The argv without what only starts its program. `manager` is the project's, such as `uv`."""
    if manager in ("uv", "poetry") and argv[:2] == (manager, "run"):
        argv = _without(argv[2:], "-q", "--quiet", "--frozen", "--locked", "--no-sync", "--offline")
    elif argv[:1] == ("npx",):
        return _started(_without(argv[1:], "--no", "--no-install"), _NODE_PROGRAMS) or argv
    elif manager in ("pnpm", "yarn") and argv[:1] == (manager,):
        return _started(_without(argv[1:], "exec"), _NODE_PROGRAMS) or argv
    if not argv:
        return argv
    installed = _INSTALLED.match(argv[0])
    name = argv[0][installed.end() :] if installed else argv[0]
    if not _PYTHON.fullmatch(name):
        return (_OTHER_NAMES.get(name, name), *argv[1:])
    rest = _without(argv[1:], "-B", "-u", "-Wa", "-Wd")
    if rest[:1] == ("-m",):
        return _started(rest[1:], _MODULES) or argv
    script = tuple(word.removeprefix("./") for word in rest[:1])
    return _started((*script, *rest[1:]), _PYTHON_SCRIPTS) or argv


def _without(words: Words, *leading: str) -> Words:
    return tuple(dropwhile(leading.__contains__, words))


def _started(words: Words, known: Sequence[str]) -> Words:
    return words if words and words[0] in known else ()


def find_runner(words: Words) -> tuple[Runner, Words] | None:
    """The runner of a plain command, and its arguments."""
    if words[:1] in (("mvn",), ("gradle",)):  # their flags may come before the goal
        for index, word in enumerate(words[1:], 1):
            if word == "test" or (words[0] == "gradle" and _GRADLE_TASK.fullmatch(word)):
                # After a flag that takes a value, the word would be that value.
                runner = RUNNERS[words[0], "test"]
                if words[index - 1] not in " ".join(runner.valued).split():
                    return runner, (*words[1:index], *words[index + 1 :])
    for length in (1, 2):
        if found := RUNNERS.get(words[:length]):
            return found, words[length:]
    return None


def script_call(argv: Words) -> tuple[str, str, Words] | None:
    """The manager, the script, and the arguments that reach it, of a call such as `npm test`."""
    if not argv or (manager := argv[0]) not in NODE_MANAGERS:
        return None
    rest = _without(argv[1:], *_QUIET)
    if rest[:1] in (("run",), ("run-script",)):
        rest = _without(rest[1:], *_QUIET)
    elif manager == "bun" or (manager == "npm" and rest[:1] != ("test",)):
        return None  # a command of the manager's own
    if not rest:
        return None
    name, arguments = rest[0], _without(rest[1:], "--silent")
    if arguments[:1] == ("--",):
        return manager, name, arguments[1:]
    # Without `--` a flag may be the manager's, such as npm's `--script-shell`.
    if manager == "npm" and any(word.startswith("-") for word in arguments):
        return None
    return manager, name, arguments


def last_command(script: str) -> Words:
    """The command at the end of a script. Empty if that is more than a chain with `&&`."""
    if len(script) > _MAX_SCRIPT or re.search(r"[|;<>`$#()\n]|(?<!&)&(?!&)|\bcd\b", script):
        return ()
    try:
        words = shlex.split(script.rpartition("&&")[2])
    except ValueError:
        return ()
    return tuple(dropwhile(lambda word: word == "cross-env" or re.match(r"\w+=", word), words))
