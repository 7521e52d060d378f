"""`tail` and `grep`: the part of a command's output that a model asks for, in place of a pipe."""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import anyio
from pydantic import Field

from harness_tools.commands.output import CommandOutput
from harness_tools.errors import ToolError
from harness_tools.process.spawning import spawn
from harness_tools.results import valid_unicode
from harness_tools.search.ripgrep import find_ripgrep
from harness_tools.tool import Arguments

_MAX_PATTERN = 2_000


class Selection(Arguments):
    """The arguments that cmd_run and cmd_poll share."""

    tail: int | None = Field(None, ge=1)
    """Only the last lines."""
    grep: str | None = None
    """Only lines that match this regex."""

    @property
    def is_set(self) -> bool:
        return bool(self.tail or self.grep)

    async def check(self, root: Path) -> None:
        """Raise `ToolError` for a faulty pattern, before anything is asked or run."""
        if self.grep:
            with closing(CommandOutput(root, None)) as nothing:
                await _grep(self.grep, [], nothing, root)

    async def apply_to(self, output: CommandOutput, start: int, root: Path) -> str:
        if not self.grep:
            return output.last_lines(self.tail or 1)
        with closing(CommandOutput(output.folder, None)) as matches:
            await _grep(self.grep, output.pieces(start), matches, root)
            text = matches.last_lines(self.tail) if self.tail else matches.since(0, final=True)[0]
        text = text.removesuffix("\n") or f"[No line matches, in {output.settle():,} bytes.]"
        return f"{text}\n[{output.loss}]" if output.loss else text


async def _grep(pattern: str, pieces: Iterable[bytes], into: CommandOutput, root: Path) -> None:
    """With ripgrep, as fs_search: no pattern makes it slow, and it cannot hold up the loop."""
    if "\0" in pattern or valid_unicode(pattern) != pattern or len(pattern) > _MAX_PATTERN:
        raise ToolError(
            "invalid", f"grep takes up to {_MAX_PATTERN:,} characters, without NUL or broken ones."
        )
    argv = [find_ripgrep(root), "--no-config", "--text", f"--regexp={pattern}", "-"]
    async with spawn(argv, cwd=root, env={}, pipe_stdin=True) as process:
        assert process.stdout is not None
        assert process.stderr is not None

        async def feed() -> None:
            assert process.stdin is not None
            with suppress(anyio.BrokenResourceError, OSError):
                for piece in pieces:
                    await process.stdin.send(piece)
                await process.stdin.aclose()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(feed)
            async for chunk in process.stdout:
                into.add(chunk)
        said = b"".join([chunk async for chunk in process.stderr]).decode(errors="replace")
        if await process.wait() not in (0, 1):
            cause = said.removeprefix("rg: ").partition("\n\n")[0].strip()
            raise ToolError(
                "invalid", f"{cause}\nFix grep: put a backslash before a plain ( [ or *."
            )
