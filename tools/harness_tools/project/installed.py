"""What a project's commands need that is not there. Nothing is run to find out."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness_tools.project.package import Check
from harness_tools.project.spellings import NODE_MANAGERS
from harness_tools.text.quoting import quoted

_OF_THE_SHELL = ("export", "set", "exit", ":", ".", "source", "exec")


def missing(check: Check, root: Path, search_path: str) -> str | None:
    """What the command lacks, in words."""
    folder, program = root / check.cwd, check.argv[0]
    if not _is_found(program, folder, search_path):
        if "/" in program and os.path.exists(folder / program):
            return f"the permission to execute {quoted(program)}"
        return f"the program {quoted(program)}"
    if program in NODE_MANAGERS and check.script and check.script[0] not in _OF_THE_SHELL:
        folders = [str(outer / "node_modules/.bin") for outer in _outwards(folder, root)]
        has_archives = any((outer / ".pnp.cjs").exists() for outer in _outwards(folder, root))
        path = os.pathsep.join([*folders, search_path])
        if not (has_archives or _is_found(check.script[0], folder, path)):
            return f"the program {quoted(check.script[0])}; try `{program} install`"
    if check.source.endswith("tests/runtests.py") and program == "python3":
        return "a .venv with the project installed in it, unless python3 has that already"
    return None


def _is_found(program: str, folder: Path, search_path: str) -> bool:
    name = str(folder / program) if "/" in program else program
    return "\0" not in name and shutil.which(name, path=search_path) is not None


def _outwards(folder: Path, root: Path) -> Iterator[Path]:
    return (outer for outer in (folder, *folder.parents) if outer.is_relative_to(root))
