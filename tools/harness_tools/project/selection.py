"""Which commands count as a detected check: its other spellings, and any part of it."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from harness_tools.errors import ToolError
from harness_tools.project.package import Check
from harness_tools.project.runners import FOLDER, PATH, SCRIPTS, Runner
from harness_tools.project.spellings import Words, find_runner, plain, script_call
from harness_tools.workspace.paths import Workspace

_MAX_WORDS = 200
_MAX_CHARACTERS = 16_000
_TEST_NAME = re.compile(r"(?<![a-z])(tests?|specs?)(?![a-z])")


class CheckCommands(Collection[tuple[str, Words]]):
    """Yields the folder and the argv of each check, and also contains them with selectors.

    To tell where a selector leads, it looks at names on the disk, and never at content.
    """

    def __init__(
        self, checks: Sequence[Check], workspace: Workspace, may_name: Callable[[str], bool]
    ) -> None:
        self._exact = {(check.cwd, check.argv): check for check in checks}
        self._workspace, self._may_name = workspace, may_name
        self._runs_project_code = any(c.kind == "test" or c.ecosystem != "python" for c in checks)

    def __len__(self) -> int:
        return len(self._exact)

    def __iter__(self) -> Iterator[tuple[str, Words]]:
        return iter(self._exact)

    def __contains__(self, command: object) -> bool:
        if command in self._exact:
            return True
        match command:
            case (str(cwd), tuple(argv)) if 0 < len(argv) <= _MAX_WORDS:
                return sum(map(len, argv)) <= _MAX_CHARACTERS and self._is_selection(cwd, argv)
        return False

    def _is_selection(self, cwd: str, argv: Words) -> bool:
        if argv[0].startswith(folder := f"{self._workspace.root / cwd}/"):
            argv = (f"./{argv[0].removeprefix(folder)}", *argv[1:])
        paths = _Paths(self._workspace, cwd, self._may_name)
        checks = [check for check in self._exact.values() if check.cwd == cwd]
        if not self._runs_project_code:  # `python -m ruff` would, through a file named ruff.py
            checks = [check for check in checks if _starts_alike(check, argv)]
        return any(_is_part(check, argv, paths) for check in checks)


def runner_of(check: Check) -> Runner | None:
    """The program that reads what is added to a check's argv, if it is a known one."""
    found = find_runner(plain(check.script or check.argv, check.argv[0]))
    return found[0] if found else None


def is_test_file(path: str) -> bool:
    return bool(_TEST_NAME.search(path.lower()))


def _starts_alike(check: Check, argv: Words) -> bool:
    """Whether the argv starts its program as the check does, or from the root's guarded `.venv`."""
    name = plain(check.argv, check.argv[0])[0]
    is_guarded = check.cwd == "." and argv[0].removeprefix("./") == f".venv/bin/{name}"
    length = 3 if check.argv[1:2] == ("run",) else 1
    return is_guarded or argv[:length] == check.argv[:length]


def _is_part(check: Check, argv: Words, paths: "_Paths") -> bool:
    runner, own_call, call = runner_of(check), script_call(check.argv), script_call(argv)
    if own_call and call and call[:2] == own_call[:2]:
        if not (arguments := call[2]):
            return True
        whole = (*check.script, *arguments)
    elif (found := find_runner(plain(argv, check.argv[0]))) and found[0] is runner:
        whole = arguments = found[1]
    else:
        return False
    if runner is None:
        return False
    is_harmless = not runner.needs or not set(runner.needs.split()).isdisjoint(whole)
    return is_harmless and _accepts(runner, arguments, paths)


def _accepts(runner: Runner, arguments: Words, paths: "_Paths") -> bool:
    """Whether the runner's table has every one of the arguments."""
    switches, pending = runner.switches.split(), list(reversed(arguments))
    while pending:
        word = pending.pop()
        if word == "--":
            inner = runner.passes_to
            return inner is not None and _accepts(inner, tuple(reversed(pending)), paths)
        if word in switches or word in runner.keywords.split():
            continue
        if not word.startswith("-"):
            if not paths.is_operand(runner, word):
                return False
            continue
        flag, value = _flag_and_value(runner, word, switches)
        if flag in switches and value is None:
            continue
        if wanted := _values(runner.optional, flag):
            if value is None and pending and re.fullmatch(wanted, pending[-1]):
                pending.pop()
            if value is None:
                continue
        elif value is not None:
            wanted = _values(runner.valued, flag) or _values(runner.valued, f"{flag}=")
        elif (wanted := _values(runner.valued, flag)) and pending:
            value = pending.pop()
        if wanted is None or value is None or not paths.is_value(wanted, value):
            return False
    return True


def _flag_and_value(runner: Runner, word: str, switches: Sequence[str]) -> tuple[str, str | None]:
    """For a cluster such as `-xvk`, that is the first flag which is no switch, or else the last."""
    if word.startswith("--") or not runner.clusters:
        flag, equals, value = word.partition("=")
        return flag, value if equals else None
    last = len(word) - 1
    at = next((n for n in range(1, last) if f"-{word[n]}" not in switches), last)
    # Programs disagree on whether the `=` of `-s=x` is part of the value.
    return ("", "") if word[at + 1 : at + 2] == "=" else (f"-{word[at]}", word[at + 1 :] or None)


def _values(table: Mapping[str, str], flag: str) -> str | None:
    return next((values for flags, values in table.items() if flag in flags.split()), None)


class _Paths:
    """Judges the operands of a command that runs in one folder."""

    def __init__(self, workspace: Workspace, cwd: str, may_name: Callable[[str], bool]) -> None:
        self._workspace, self._cwd, self._may_name = workspace, cwd, may_name

    def resolve(self, word: str) -> str | None:
        """The path from the root, unless it is outside, hidden, or more than a path."""
        path = word.partition("::")[0]
        # Some programs expand patterns, variables and `@file`, or fetch a URL.
        if not word.isprintable() or re.search(r"^[-@~+!]|^$|[*?{}$\\]|://", path):
            return None
        try:
            place = self._workspace.resolve(posixpath.join(self._cwd, path))
        except ToolError:
            return None
        # Brackets are a pattern to some, and part of many a route's name.
        if "[" in path and not os.path.lexists(self._workspace.root / place.path):
            return None
        names = filter(None, (place.path, place.alias))
        return place.path if all(map(self._may_name, names)) else None

    def is_value(self, wanted: str, word: str) -> bool:
        if wanted not in (PATH, FOLDER):
            return bool(re.fullmatch(wanted, word))
        path = self.resolve(word)
        return path is not None and (wanted == PATH or self._is_folder(path))

    def is_operand(self, runner: Runner, word: str) -> bool:
        if word.lower() in ("true", "false", "null"):  # it may be the value of the switch before it
            return False
        match runner.operand:
            case "path":
                # Vitest would take one of these for its subcommand.
                is_verb = runner.command == "vitest" and word in ("watch", "dev", "init", "bench")
                return not is_verb and "::" not in word and self.resolve(word) is not None
            case "test":
                # Of a folder, Mocha runs every file, whatever its name.
                return self._holds_tests(word, any_folder=runner.sources != SCRIPTS)
            case "label":
                is_path = "/" in word or word.endswith(".py") or word == "."
                return self._holds_tests(word) if is_path else self._is_label(runner, word)
            case "package":  # any other name is fetched
                is_local = word == "." or word.startswith("./")
                return is_local and self.resolve(word.removesuffix("...")) is not None
            case "name":
                return bool(re.fullmatch(r"[\w:]+", word))
            case "none":
                return False

    def _holds_tests(self, word: str, *, any_folder: bool = True) -> bool:
        """A runner executes any file that it is given, so a file has to be named like a test."""
        path = self.resolve(word)
        return path is not None and (is_test_file(path) or (any_folder and self._is_folder(path)))

    def _is_label(self, runner: Runner, label: str) -> bool:
        """unittest imports and calls whatever is named, so that has to be a test in the root."""
        names = label.split(".")
        if not all(map(str.isidentifier, names)):
            return False
        for start in dict.fromkeys([posixpath.dirname(runner.command) or ".", ".", "src"]):
            for depth in range(1, len(names) + 1):
                stem = posixpath.join(start, *names[:depth])
                module, folder = self.resolve(f"{stem}.py"), self.resolve(stem)
                if module and os.path.isfile(self._workspace.root / module):
                    return is_test_file(module)
                if not (folder and self._is_folder(folder)):
                    break
            else:
                return True
        return False

    def _is_folder(self, path: str) -> bool:
        return os.path.isdir(self._workspace.root / path)
