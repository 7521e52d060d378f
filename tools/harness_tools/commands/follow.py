"""cmd_poll and cmd_stop. They reach only this run's own commands, so there is nothing to decide."""

from functools import partial
from typing import Any

from pydantic import Field

from harness_policy import Category
from harness_tools.commands.jobs import Jobs
from harness_tools.commands.selection import Selection
from harness_tools.errors import ToolError
from harness_tools.results import Result
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class StopArguments(Arguments):
    """The arguments of cmd_stop."""

    id: int


class PollArguments(Selection, StopArguments):
    """The arguments of cmd_poll."""

    offset: int | None = Field(None, ge=0)
    """Read the output from this byte."""
    wait_s: float = Field(0, ge=0)
    """How long to wait for its end."""


class CmdPoll(ToolCall):
    """A call of cmd_poll: waits for a command, then reports its state, output and changes."""

    actions = ()

    def __init__(self, jobs: Jobs, arguments: PollArguments, context: Context) -> None:
        self._tracker, self._job = jobs.tracker, jobs.get(arguments.id)
        self._arguments, self._context = arguments, context

    async def apply(self) -> Result:
        await self._arguments.check(self._context.workspace.root)
        await self._job.wait(self._context, self._arguments.wait_s)
        await self._tracker.catch_up(self._job.watch)
        return await self._job.result(self._context, self._arguments, self._arguments.offset)


class CmdStop(ToolCall):
    """A call of cmd_stop: kills a command, then reports its last output and changes."""

    actions = ()

    def __init__(self, jobs: Jobs, arguments: StopArguments, context: Context) -> None:
        self._job, self._context = jobs.get(arguments.id), context

    async def apply(self) -> Result:
        self._job.stop()
        await self._job.ended.wait()
        try:
            return await self._job.result(self._context)
        except ToolError as failure:  # the command's, and not this call's
            return Result(f"It had ended already. {failure.message}")


def follow_tools(jobs: Jobs) -> list[Tool[Any]]:
    return [
        Tool(
            "cmd_poll",
            "Get a command's state and new output. tail and grep look at all its output.",
            PollArguments,
            partial(CmdPoll, jobs),
            [Category.COMMAND],
        ),
        Tool(
            "cmd_stop",
            "Kill a command and all that it started.",
            StopArguments,
            partial(CmdStop, jobs),
            [Category.COMMAND],
        ),
    ]
