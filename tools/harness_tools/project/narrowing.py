"""The part of a check that is nearest to a change, as a quick first try."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from harness_tools.project.package import Check, Folder
from harness_tools.project.runners import Runner
from harness_tools.project.selection import is_test_file, runner_of
from harness_tools.workspace.paths import Workspace

_TEST_FOLDERS = ("tests", "test", "__tests__")
_MAX_FOLDERS = 2_000
_MAX_SELECTORS = 20


def narrowed(
    check: Check, changed: Sequence[str], workspace: Workspace, may_read: Callable[[str], bool]
) -> Check | None:
    """The check for only the changed files, or for the tests that are named after them. Blocks."""
    runner = runner_of(check)
    # A script's own arguments, such as the `.` of `eslint .`, would still select everything.
    if runner is None or any(w not in ("run", "--run", "--test") for w in check.script[1:]):
        return None
    prefix = "" if check.cwd == "." else f"{check.cwd}/"
    paths = [p for p in changed if p.startswith(prefix) and p.endswith(runner.sources)]
    if check.kind == "test" and runner.operand != "package":
        paths = _tests_for(paths, Folder(workspace, check.cwd))
    existing = (path for path in paths if os.path.isfile(workspace.root / path) and may_read(path))
    selectors = list(dict.fromkeys(_selector(runner, p.removeprefix(prefix)) for p in existing))
    if not 0 < len(selectors) <= _MAX_SELECTORS:
        return None
    argv = [word for word in check.argv if word not in (".", "./...")]
    if "discover" in argv:
        del argv[argv.index("discover") :]
    return replace(check, argv=(*argv, *(["--"] if argv[0] == "npm" else []), *selectors))


def _selector(runner: Runner, path: str) -> str:
    if runner.operand == "package":
        return f"./{posixpath.dirname(path)}"
    if runner.operand == "label":
        start = f"{posixpath.dirname(runner.command)}/"
        return path.removeprefix(start).removesuffix(".py").replace("/", ".")
    return path


def _tests_for(paths: Sequence[str], top: Folder) -> list[str]:
    own = [path for path in paths if is_test_file(posixpath.basename(path))]
    sources = [posixpath.split(path) for path in paths[:_MAX_SELECTORS] if path not in own]
    names, beside = set(), []
    for folder, name in sources:
        stem, ending = posixpath.splitext(name)
        its = [f"test_{name}", *(f"{stem}{mark}{ending}" for mark in ("_test", ".test", ".spec"))]
        names.update(its)
        places = (posixpath.join(folder, inner) for inner in ("", *_TEST_FOLDERS))
        beside += [posixpath.join(place, test) for place in places for test in its]
    folders = islice(_test_folders(top), _MAX_FOLDERS if names else 0)
    return [*own, *beside, *(f.at(name) for f in folders for name in sorted(names) if name in f)]


def _test_folders(top: Folder) -> Iterator[Folder]:
    """The package's test folders and those in them, the outer ones first."""
    folders = [folder for name in _TEST_FOLDERS if (folder := top.inner(name))]
    for folder in folders:  # grows on the way
        yield folder
        folders += filter(None, map(folder.inner, folder))
