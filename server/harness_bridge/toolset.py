"""The tools that act on the workspace, with what they need while a turn lasts."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

from harness_bridge.setting import Setting
from harness_policy import Facts
from harness_tools.commands.run import cmd_run
from harness_tools.commands.sandbox import Sandbox
from harness_tools.fs import file_tools
from harness_tools.git import git_tools
from harness_tools.tool import Tool


@dataclass(frozen=True)
class Toolset:
    tools: Sequence[Tool[Any]]
    facts: Facts
    notices: Sequence[str]
    """What the user should hear at the start."""


@asynccontextmanager
async def open_toolset(setting: Setting, memory: dict[str, Any]) -> AsyncIterator[Toolset]:
    """`memory` is the JSON that a run keeps between its turns."""
    sandbox = Sandbox()
    yield Toolset(
        [*file_tools(setting.policy), *git_tools(sandbox), cmd_run(setting.policy, sandbox)],
        Facts(date.today(), sandboxed=sandbox.active),
        [] if sandbox.active else [f"There is {sandbox.description}."],
    )
