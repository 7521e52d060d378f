"""The command tools."""

from typing import Any

from harness_tools.commands.follow import follow_tools
from harness_tools.commands.jobs import Jobs
from harness_tools.commands.run import CheckKeys, cmd_run
from harness_tools.tool import Tool

__all__ = ["Jobs", "command_tools"]


def command_tools(jobs: Jobs, checks: CheckKeys) -> list[Tool[Any]]:
    return [cmd_run(jobs, checks), *follow_tools(jobs)]
