"""Finds and runs the ripgrep program."""

import os
import re
import sysconfig
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.process.spawning import find_program, is_executable
from harness_tools.process.streaming import OutputStream, stream_program
from harness_tools.workspace.paths import Workspace

Hit = tuple[str, int]
"""A file, and how many results it holds."""
FILES_AT_ONCE = 100
"""How many are opened for one run of ripgrep."""

# Errors about single files stay quiet: they could name a hidden file, or quote one.
_ALWAYS = ("--no-config", "--no-messages", "--null", "--with-filename")
# Where git keeps the user's own list of ignored files.
_INHERITED = ("HOME", "XDG_CONFIG_HOME")
_NAME_AND_LINE = re.compile(rb"\./([^\0]*)\0([^\n]*)\n")


class LineBreakError(ToolError):
    """The pattern can only match across lines, and ripgrep was not told to."""


def find_ripgrep(root: Path) -> str:
    # The copy beside our own interpreter is as trustworthy as our own code.
    bundled = os.path.join(sysconfig.get_path("scripts"), "rg")
    if program := (bundled if is_executable(bundled) else find_program("rg", root)):
        return program
    raise ToolError("failed", "ripgrep is not installed. Ask the user to install it.")


@asynccontextmanager
async def ripgrep(
    root: Path, options: Sequence[str], paths: Sequence[str], cwd: Path | None = None
) -> AsyncIterator[OutputStream]:
    """Run ripgrep and stream its output, where each name begins with `./` and ends with NUL."""
    argv = [find_ripgrep(root), *_ALWAYS, *options, "--"]
    argv += ["./" if path == "." else f"./{path}" for path in paths]
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    async with stream_program(argv, cwd=cwd or root, env=env) as output:
        yield output
    if output.code == 2 and output.errors:
        raise _refusal(output.errors.decode(errors="replace").removeprefix("rg: "))
    if output.code not in (None, 0, 1, 2):
        raise ToolError("failed", "ripgrep died, so the search is incomplete. Try it again.")


@contextmanager
def opened(workspace: Workspace, paths: Sequence[str]) -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder, and the name in it under which ripgrep finds each path.

    ripgrep follows a link that it is given, and a file may have become one since we saw it.
    So we open the files, and where the system allows it ripgrep reads those very files.
    """
    ours = Path(os.path.realpath("/proc/self/fd"))
    is_shared = ours.exists() and ours.stat().st_uid == os.geteuid()
    with ExitStack() as stack:
        files = {}
        for path in paths:
            with suppress(ToolError):
                file = stack.enter_context(workspace.open(path))
                files[str(file.fileno()) if is_shared else path] = path
        yield ours if is_shared else workspace.root, files


class RecordSplitter:
    """Splits ripgrep's output, chunk by chunk. A name may hold a newline, and a line a NUL."""

    def __init__(self) -> None:
        self._unfinished = b""

    def hits(self, chunk: bytes, options: Sequence[str]) -> list[Hit]:
        """The files that ripgrep lists or counts, when run with these options."""
        if "--count" in options:
            return [(path, int(number)) for path, number in self.lines(chunk)]
        whole, end, self._unfinished = (self._unfinished + chunk).rpartition(b"\0")
        return [(name[2:], 1) for name in os.fsdecode(whole + end).split("\0")[:-1]]

    def lines(self, chunk: bytes) -> list[tuple[str, bytes]]:
        """Each line, after the name of its file."""
        data, records, position = self._unfinished + chunk, [], 0
        while record := _NAME_AND_LINE.match(data, position):
            records.append((os.fsdecode(record[1]), record[2]))
            position = record.end()
        self._unfinished = data[position:]
        return records


def _refusal(said: str) -> ToolError:
    if '"\\n" is not allowed' in said:
        return LineBreakError("invalid", "The pattern holds a line break. Set multiline=true.")
    if '"\\r" is not allowed' in said:
        return ToolError("invalid", "Leave the CR out of the pattern. `$` matches before CRLF too.")
    cause = said.partition("\n\n")[0].strip()  # what follows advises options that we do not offer
    return ToolError(
        "invalid", f"{cause}\nFix the pattern, or set literal=true to search for plain text."
    )
