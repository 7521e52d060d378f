"""cmd_run: one program with its arguments, and no shell between."""

import math
import os
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import anyio
from pydantic import Field, field_validator

from harness_policy import Action, Category, Decision
from harness_policy.actions import UNCONFINED
from harness_tools.commands.argv import argv_advice, as_seen_from_root, locate, refuse_shell_syntax
from harness_tools.commands.jobs import Command, Jobs
from harness_tools.errors import ToolError
from harness_tools.process.offloading import (
    FEW_ITEMS,
    offload,
)
from harness_tools.results import Result
from harness_tools.text.quoting import command_line, quoted
from harness_tools.tool import Arguments, Context, Preview, Tool, ToolCall

CheckKeys = Collection[tuple[str, tuple[str, ...]]]
"""The folder and the argv of each of the project's checks."""

_DEFAULT_TIMEOUT_S = 600
# Long enough to report a server that fails at once.
_STARTUP_WAIT_S = 0.5


class RunArguments(Arguments):
    """The arguments of cmd_run."""

    argv: list[str] = Field(min_length=1)
    """The program and its arguments, a word each."""
    cwd: str = "."
    timeout_s: float | None = Field(None, gt=0)
    """600 by default; none in the background."""
    background: bool = False
    """Return an id at once, as for a server."""

    @field_validator("argv", mode="before")
    @classmethod
    def _refuse_shell_line(cls, value: object) -> object:
        if isinstance(value, str):
            raise ToolError("invalid", argv_advice(value))
        return value


class CmdRun(ToolCall):
    """A call of cmd_run. A command that outlasts the call goes on in the background."""

    def __init__(
        self, jobs: Jobs, checks: CheckKeys, arguments: RunArguments, context: Context
    ) -> None:
        self._jobs, self._arguments, self._context = jobs, arguments, context
        self._checks = checks
        self._cwd = context.workspace.resolve(arguments.cwd).path
        self._search_path = jobs.sandbox.environment["PATH"]
        # A caller whose timeout fits the budget counts on an outcome, even after a slow approval.
        budget_s = context.deadline - anyio.current_time()
        self._must_end = not arguments.background and (arguments.timeout_s or math.inf) <= budget_s

    async def name_actions(self) -> None:
        await offload(self._name_actions, unless=len(self._arguments.argv) <= FEW_ITEMS)

    def _name_actions(self) -> None:
        context = self._context
        root, argv = context.workspace.root, tuple(self._arguments.argv)
        refuse_shell_syntax(argv, root / self._cwd, self._search_path)
        if (self._cwd, argv) not in self._checks:
            argv = as_seen_from_root(argv, root, self._cwd)
        revision = "" if self._jobs.sandbox.active else UNCONFINED
        self.actions = [
            Action(Category.COMMAND, context.tool, argv=argv, cwd=self._cwd, revision=revision)
        ]

    async def prepare(self, decision: Decision) -> None:
        arguments, (name, *rest) = self._arguments, self._arguments.argv
        folder = self._context.workspace.root / self._cwd
        if not os.path.isdir(folder):
            raise ToolError("not_found", f"{quoted(arguments.cwd)} is not a folder. Check cwd.")
        program = locate(name, folder, self._search_path)
        if program is None:
            raise ToolError("not_found", self._no_program(name))
        default_s = math.inf if arguments.background else _DEFAULT_TIMEOUT_S
        timeout_s = arguments.timeout_s or default_s
        self._command = Command([program, *rest], folder, decision.network, timeout_s)

    def _no_program(self, name: str) -> str:
        if "/" in name:
            return (
                f"{quoted(name)} is not an executable file in {quoted(self._cwd)}. "
                "For a script, run its interpreter."
            )
        return (
            f"There is no program {quoted(name)} on PATH or in commands.search_path. "
            "Check the name."
        )

    def preview(self) -> Preview:
        command, sandbox = self._command, self._jobs.sandbox
        where = f"in {quoted(str(command.folder))}"
        if self._arguments.background:
            where += ", in the background"
        if not sandbox.active:
            reach = f"There is {sandbox.description}."
        else:
            reach = f"It runs in {sandbox.description}, "
            reach += "with the network." if command.network else "without the network."
            if sandbox.marker.writes_allowed:
                reach += " Approving also lets it read and change paths that the policy asks about."
        program = os.stat(command.argv[0])
        return Preview(
            f"run {command_line(self._arguments.argv)}",
            f"$ {command_line(command.argv)}\n{where}\n{reach}",
            binding=f"{program.st_ino} {program.st_ctime_ns}",
        )

    async def apply(self) -> Result:
        command, context = self._command, self._context
        if self._must_end:
            left_s = max(context.deadline - anyio.current_time(), 0.1)
            command = replace(command, timeout_s=min(command.timeout_s, left_s))
        job = self._jobs.start(command, context)
        job.watch.in_background = self._arguments.background
        try:
            if self._arguments.background:
                with anyio.move_on_at(context.deadline):
                    await job.started.wait()
            await job.wait(context, _STARTUP_WAIT_S if self._arguments.background else math.inf)
            if self._must_end:
                await job.ended.wait()
        except BaseException:
            job.stop()
            raise
        job.watch.in_background |= not job.ended.is_set()
        return await job.result(context)


def cmd_run(jobs: Jobs, checks: CheckKeys) -> Tool[RunArguments]:
    return Tool(
        "cmd_run",
        "Run a program that the policy allows, with no shell and no input. Returns its exit code, "
        "output and the files that changed, or an id for cmd_poll if it takes long.",
        RunArguments,
        partial(CmdRun, jobs, checks),
        [Category.COMMAND],
    )
