"""The commands of one run. Each belongs to the run, so it can outlive the call that began it."""

from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from harness_tools.commands.job import Command, Job
from harness_tools.commands.output import CommandOutput
from harness_tools.commands.surroundings import Surroundings
from harness_tools.commands.tracking import Tracker
from harness_tools.errors import ToolError
from harness_tools.tool import Context

_MAX_RUNNING = 16
_MAX_REMEMBERED = 32


class Jobs:
    """The running and recently ended commands of one turn, by id.

    Commands run in `tasks`. `scratch` is a private folder, for files without a name.
    """

    def __init__(
        self, around: Surroundings, tracker: Tracker, scratch: Path, tasks: TaskGroup
    ) -> None:
        self.around, self.tracker = around, tracker
        self._scratch, self._tasks = scratch, tasks
        self._jobs: dict[int, Job] = {}

    def require_room(self) -> None:
        if len(running := self._running()) >= _MAX_RUNNING:
            raise ToolError("failed", f"Too many commands are running. Stop one of: {running}.")

    def start(self, command: Command, context: Context) -> Job:
        self.require_room()
        if len(self._jobs) >= _MAX_REMEMBERED:
            # Background commands are dropped last, since the model may still poll for their end.
            ended = [job for job in self._jobs.values() if job.ended.is_set()]
            self._jobs.pop(min(ended, key=lambda job: job.watch.in_background).id).output.close()
        job = Job(command, context, CommandOutput(self._scratch, context.number), self.around)
        self._jobs[job.id] = job
        self.around.command_began(job.id)
        self._tasks.start_soon(job.run, self.tracker)
        return job

    def send_to_background(self, job: Job) -> None:
        """Let a command go on without its call, if it has not ended."""
        if not job.ended.is_set():
            job.watch.in_background = True
            self.around.command_went_to_background(job.id)
            self._tasks.start_soon(self.around.watch_servers)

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
