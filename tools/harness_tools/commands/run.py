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
from harness_tools.commands.argv import (
    argv_advice,
    as_seen_from_root,
    checked_variables,
    locate,
    refuse_shell_syntax,
)
from harness_tools.commands.job import Command
from harness_tools.commands.jobs import Jobs
from harness_tools.commands.selection import Selection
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
_BY_SHELL = ("/bin/sh", "-c", 'exec "$0" "$@"')


class _CommandArguments(Arguments):
    """What to run, and how."""

    argv: list[str] = Field(min_length=1)
    """A word each."""
    cwd: str = "."
    timeout_s: float | None = Field(None, gt=0)
    """600 by default; none in the background."""
    background: bool = False
    """For a server: returns at once."""
    env: dict[str, str] | None = None

    @field_validator("argv", mode="before")
    @classmethod
    def _refuse_shell_line(cls, value: object) -> object:
        if isinstance(value, str):
            raise ToolError("invalid", argv_advice(value))
        return value


class RunArguments(Selection, _CommandArguments):
    """The arguments of cmd_run."""


class CmdRun(ToolCall):
    """A call of cmd_run. A command that outlasts the call goes on in the background."""

    def __init__(
        self, jobs: Jobs, checks: CheckKeys, arguments: RunArguments, context: Context
    ) -> None:
        self._jobs, self._arguments, self._context = jobs, arguments, context
        self._checks, self._sandbox = checks, jobs.around.sandbox
        self._env = checked_variables(arguments.env or {})
        self._cwd = context.workspace.resolve(arguments.cwd).path
        self._search_path = self._sandbox.environment["PATH"]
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
        self.actions = [
            Action(
                Category.COMMAND,
                context.tool,
                argv=argv,
                cwd=self._cwd,
                env=tuple(sorted(self._env.items())),
                revision="" if self._sandbox.active else UNCONFINED,
            )
        ]

    async def prepare(self, decision: Decision) -> None:
        arguments, (name, *rest) = self._arguments, self._arguments.argv
        folder = self._context.workspace.root / self._cwd
        if not os.path.isdir(folder):
            raise ToolError("not_found", f"{quoted(arguments.cwd)} is not a folder. Check cwd.")
        tmp = self._jobs.around.tmp
        root = self._context.workspace.root if self._sandbox.active else None
        self._program_file = (tmp and tmp.find(name)) or locate(
            name, folder, self._search_path, root
        )
        if self._program_file is None:
            raise ToolError("not_found", self._no_program(name))
        self._jobs.require_room()
        await arguments.check(self._context.workspace.root)
        program = [name if os.path.isabs(name) else self._program_file]
        if program != [self._program_file] and os.path.lexists(name):
            program = [*_BY_SHELL, name]  # named first, the machine's file would be shown there
        default_s = math.inf if arguments.background else _DEFAULT_TIMEOUT_S
        timeout_s = arguments.timeout_s or default_s
        line = self._settings + command_line(arguments.argv)
        self._command = Command(
            [*program, *rest], line, self._env, folder, decision.network, timeout_s
        )

    @property
    def _settings(self) -> str:
        return "".join(f"{name}={command_line([value])} " for name, value in self._env.items())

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
        command, sandbox = self._command, self._sandbox
        where = f"in {quoted(str(command.folder))}"
        if self._arguments.background:
            where += ", in the background"
        if not sandbox.active:
            reach = f"There is {sandbox.description}."
        else:
            reach = f"It runs in {sandbox.description}, "
            if command.network:
                reach += "with the network."
            elif self._jobs.around.network:
                reach += "without the network. A host that it wants is decided separately."
            else:
                reach += "without the network."
            if sandbox.marker.writes_allowed:
                reach += " Approving also lets it read and change paths that the policy asks about."
        file = self._program_file or ""
        program = os.stat(file, follow_symlinks=os.path.exists(file))
        return Preview(
            f"run {command.line}",
            f"$ {self._settings}{command_line(command.argv)}\n{where}\n{reach}",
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
        except ToolError:  # the client is asking the user about it, and will come back
            self._jobs.send_to_background(job)
            raise
        except BaseException:
            job.stop()
            raise
        self._jobs.send_to_background(job)
        return await job.result(context, self._arguments)


def cmd_run(jobs: Jobs, checks: CheckKeys, *, may_connect: bool) -> Tool[RunArguments]:
    return Tool(
        "cmd_run",
        "Run a program, with no shell and no input. Returns its exit code, output and "
        "changed files, or an id for cmd_poll if it takes long. "
        + jobs.around.describe(may_connect=may_connect),
        RunArguments,
        partial(CmdRun, jobs, checks),
        [Category.COMMAND],
    )
