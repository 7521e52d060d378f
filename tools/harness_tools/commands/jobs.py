"""The commands of one run. Each belongs to the run, so it can outlive the call that began it."""

import errno
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, TaskGroup

from harness_tools.commands.output import CommandOutput
from harness_tools.commands.tracking import Tracker, Watch
from harness_tools.errors import ToolError
from harness_tools.process.spawning import DRAIN_S, end_group, spawn
from harness_tools.results import Result, clip
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.hints import hints
from harness_tools.sandbox.inventory import Tree
from harness_tools.tool import Context

logger = logging.getLogger(__name__)

_MAX_RUNNING = 16
_MAX_REMEMBERED = 32
_PROGRESS_EVERY_S = 1.0


@dataclass(frozen=True)
class Command:
    """A program that is ready to start, with the limits that it runs under."""

    argv: Sequence[str]
    """With the program's full path."""
    folder: Path
    network: bool
    timeout_s: float


class Job:
    """One started command: its process, its output and what it changed."""

    def __init__(self, command: Command, context: Context, output: CommandOutput) -> None:
        self.id, self.output = context.number, output
        self.watch = Watch(context.journal, context.number)
        self.started, self.ended = anyio.Event(), anyio.Event()
        self._command, self._running = command, anyio.CancelScope()
        self._root, self._began = context.workspace.root, anyio.current_time()
        self._end: int | ToolError | None = None
        """The exit code, or the error that ended it. None if it was stopped."""
        self._shown = 0

    def stop(self) -> None:
        self._running.cancel()

    async def run(self, sandbox: Sandbox, tracker: Tracker) -> None:
        try:
            with self._running:
                await self._execute(sandbox, await tracker.begin(self.watch))
        except Exception as error:  # nothing may end the run's other commands
            self._end = _failure_to_start(error)
        finally:
            with anyio.CancelScope(shield=True):
                await tracker.end(self.watch)
            self.started.set()
            self.ended.set()

    async def _execute(self, sandbox: Sandbox, tree: Tree) -> None:
        command = self._command
        confined = await sandbox.confine(
            command.argv, cwd=command.folder, network=command.network, tree=tree
        )
        if confined.view:
            await self.watch.confine(confined.view, self._root)
        async with spawn(
            confined.argv, cwd=command.folder, env=confined.env, merge_stderr=True
        ) as process:
            assert process.stdout is not None
            self.started.set()
            try:
                with anyio.move_on_after(command.timeout_s) as limit:
                    async with anyio.create_task_group() as reading:
                        reading.start_soon(self._read, process.stdout)
                        self._end = await process.wait()
                        reading.cancel_scope.cancel()
                if limit.cancelled_caught and self._end is None:
                    self._end = ToolError(
                        "timeout",
                        f"The command was stopped after {command.timeout_s:.3g} s. "
                        "Raise timeout_s, or run less.",
                    )
            finally:
                # The end of the output also tells that no descendant is left to change files.
                end_group(process)
                with anyio.move_on_after(DRAIN_S, shield=True):
                    await self._read(process.stdout)

    async def _read(self, stream: ByteReceiveStream) -> None:
        async for chunk in stream:
            self.output.add(chunk)

    async def wait(self, context: Context, seconds: float = math.inf) -> None:
        """Wait until the command ends, `seconds` have passed or the call's budget is used up."""
        with anyio.move_on_at(min(context.deadline, anyio.current_time() + seconds)):
            while True:
                with anyio.move_on_after(_PROGRESS_EVERY_S):
                    await self.ended.wait()
                    return
                line = self.output.ending().rstrip().rpartition("\n")[2]
                await context.progress(f"{self._age()}: {clip(line, 200)}")

    async def result(self, context: Context, offset: int | None = None) -> Result:
        """Report the state, the output that is new or at `offset`, and the changed files.

        If the command has failed, the report is raised as a `ToolError`.
        """
        ended, advice = self.ended.is_set(), []
        # Both come before the output is taken, so that a cancelled call loses none of it.
        if ended and self._end and (view := self.watch.view) and offset is None:
            found = hints(self.output.ending(), view, self._root)
            advice = await anyio.to_thread.run_sync(lambda: [f"[{hint}]" for hint in found])
        report = await self.watch.take_report(context.may_read)
        if offset is None:
            text, self._shown = self.output.since(self._shown, final=ended)
        else:
            text = self.output.page(offset)
        lines = [text.removesuffix("\n"), *report, *advice]
        if not ended:
            state = f"Still running after {self._age()}. Call cmd_poll or cmd_stop, id={self.id}."
        elif isinstance(self._end, ToolError):
            state = self._end.message
        else:
            state = "Stopped." if self._end is None else f"Exit code {self._end}."
        message = "\n".join(filter(None, [state, *lines]))
        if ended and self._end:
            raise ToolError(
                self._end.code if isinstance(self._end, ToolError) else "failed", message
            )
        return Result(message)

    def _age(self) -> str:
        return f"{anyio.current_time() - self._began:.0f} s"


def _failure_to_start(error: Exception) -> ToolError:
    if isinstance(error, ToolError):
        return error
    if isinstance(error, OSError) and error.errno == errno.E2BIG:
        return ToolError("too_large", "The arguments are too long. Pass them in a file.")
    logger.error("A command could not be run", exc_info=error)
    cause = error.strerror if isinstance(error, OSError) else type(error).__name__
    return ToolError("failed", f"The command could not be run ({cause}). Tell the user.")


class Jobs:
    """The running and recently ended commands of one turn, by id.

    Commands run in `tasks`. `scratch` is a private folder, for files without a name.
    """

    def __init__(self, sandbox: Sandbox, tracker: Tracker, scratch: Path, tasks: TaskGroup) -> None:
        self.sandbox, self.tracker = sandbox, tracker
        self._scratch, self._tasks = scratch, tasks
        self._jobs: dict[int, Job] = {}

    def start(self, command: Command, context: Context) -> Job:
        if len(running := self._running()) >= _MAX_RUNNING:
            raise ToolError("failed", f"Too many commands are running. Stop one of: {running}.")
        if len(self._jobs) >= _MAX_REMEMBERED:
            # Background commands are dropped last, since the model may still poll for their end.
            ended = [job for job in self._jobs.values() if job.ended.is_set()]
            self._jobs.pop(min(ended, key=lambda job: job.watch.in_background).id).output.close()
        job = Job(command, context, CommandOutput(self._scratch, context.number))
        self._jobs[job.id] = job
        self._tasks.start_soon(job.run, self.sandbox, self.tracker)
        return job

    def get(self, job: int) -> Job:
        if job not in self._jobs:
            raise ToolError(
                "not_found",
                f"No command has id={job}. Only the last {_MAX_REMEMBERED} of this turn are kept. "
                f"Running now: {self._running() or 'none'}.",
            )
        return self._jobs[job]

    async def aclose(self) -> None:
        """Stop every command, and record what it changed."""
        for job in self._jobs.values():
            job.stop()
        with anyio.CancelScope(shield=True):
            for job in list(self._jobs.values()):
                await job.ended.wait()
                job.output.close()
        await self.tracker.aclose()

    def _running(self) -> list[int]:
        return [job.id for job in self._jobs.values() if not job.ended.is_set()]
