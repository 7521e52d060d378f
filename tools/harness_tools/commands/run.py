"""cmd_run: one program with its arguments, and no shell between."""

import os
import shlex
from functools import partial

import anyio
from pydantic import Field

from harness_policy import Action, Category, Decision, Policy
from harness_tools.errors import ToolError
from harness_tools.process import folders_outside, is_executable
from harness_tools.results import PAGE_BYTES, Result
from harness_tools.sandbox import Sandbox
from harness_tools.tool import Arguments, Call, Context, Preview, Tool

_INHERITED = ("HOME", "LANG", "LC_ALL", "TZ", "USER")


class RunArguments(Arguments):
    argv: list[str] = Field(min_length=1)
    """The program and its arguments, a word each. No shell runs."""
    cwd: str = "."
    timeout_s: float = Field(600, gt=0)


class Run(Call):
    def __init__(
        self, policy: Policy, sandbox: Sandbox, arguments: RunArguments, context: Context
    ) -> None:
        self._settings, self._sandbox = policy.settings.commands, sandbox
        self._arguments, self._context = arguments, context
        cwd = context.workspace.resolve(arguments.cwd).path
        self._folder = context.workspace.root / cwd
        self.actions = [Action(Category.COMMAND, context.tool, argv=tuple(arguments.argv), cwd=cwd)]

    async def prepare(self, decision: Decision) -> None:
        root, (name, *rest) = self._context.workspace.root, self._arguments.argv
        folders = [str(root / folder) for folder in self._settings.search_path]
        folders += folders_outside(root, os.environ.get("PATH", os.defpath))
        places = [str(self._folder)] if "/" in name else folders
        program = next(filter(is_executable, (os.path.join(p, name) for p in places)), None)
        if program is None:
            raise ToolError("not_found", f"There is no program named {name!r}. Check the name.")
        self._argv = [program, *rest]
        passed = (*_INHERITED, *self._settings.pass_env)
        self._env = {name: os.environ[name] for name in passed if name in os.environ}
        self._env |= {"PATH": os.pathsep.join(folders), **self._settings.env}

    def preview(self) -> Preview:
        detail = f"$ {shlex.join(self._argv)}\nin {self._folder}\n{self._sandbox.description}"
        return Preview(f"run {shlex.join(self._arguments.argv)}", detail)

    async def apply(self) -> Result:
        with anyio.move_on_after(self._arguments.timeout_s):
            done = await self._sandbox.run(self._argv, cwd=self._folder, env=self._env)
            output = (done.stdout + done.stderr)[-PAGE_BYTES:].decode(errors="replace")
            if done.code != 0:
                raise ToolError("failed", f"Exit code {done.code}.\n{output}")
            return Result(f"Exit code 0.\n{output}")
        raise ToolError("timeout", "The command was stopped. Raise timeout_s, or run less.")


def cmd_run(policy: Policy, sandbox: Sandbox) -> Tool[RunArguments]:
    return Tool(
        "cmd_run",
        "Run a program that the policy allows, and return its exit code and output.",
        RunArguments,
        partial(Run, policy, sandbox),
        [Category.COMMAND],
    )
