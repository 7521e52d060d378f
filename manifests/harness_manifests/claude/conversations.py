"""Keeps Claude Code's transcripts in the run's folder, without moving its login."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from harness_manifests.appended_lines import AppendedLines
from harness_manifests.launching import LaunchSettings, link
from harness_manifests.program import Program, user_folder

_FOLDER = "transcripts"
_MAX_NAME = 200


def keep_in_run(launch: LaunchSettings, program: Program) -> None:
    """For this turn, lead the folder where it would store them to the run's own."""
    ours, theirs = launch.private / _FOLDER, _projects(program) / _folder_name(program.cwd)
    ours.mkdir(mode=0o700, exist_ok=True)
    with suppress(OSError):  # with a read-only home it stores none, and still works
        theirs.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if theirs.is_dir() and not theirs.is_symlink():  # from an earlier release
            shutil.copytree(theirs, ours, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(theirs)
        link(theirs, ours)
        launch.written.append(theirs)


def take_up(private: Path, session: str, program: Program) -> bool:
    """It writes with a delay, so one that was stopped early leaves no message."""
    folders = [private / _FOLDER, *_projects(program).glob("*")]
    transcripts = (
        AppendedLines(folder / f"{session}.jsonl") for folder in folders if folder.is_dir()
    )
    return any(line.get("type") == "user" for lines in transcripts for line in lines.read())


def _projects(program: Program) -> Path:
    return user_folder(program.environment, "CLAUDE_CONFIG_DIR", ".claude") / "projects"


def _folder_name(cwd: Path) -> str:
    """What Claude Code calls a working directory. It counts in UTF-16, as JavaScript does."""
    units = memoryview(str(cwd).encode("utf-16", "replace")).cast("H")[1:]
    name = re.sub("[^a-zA-Z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _MAX_NAME:
        return name
    number, digits = 0, ""
    for unit in units:
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_MAX_NAME]}-{digits}"
