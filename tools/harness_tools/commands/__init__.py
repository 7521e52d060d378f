"""The command tools."""

from typing import Any

from harness_tools.commands.follow import follow_tools
from harness_tools.commands.jobs import Jobs
from harness_tools.commands.run import CheckKeys, cmd_run
from harness_tools.commands.surroundings import Surroundings
from harness_tools.tool import Tool

__all__ = ["Jobs", "Surroundings", "command_tools"]


def command_tools(jobs: Jobs, checks: CheckKeys, *, may_connect: bool) -> list[Tool[Any]]:
    return [cmd_run(jobs, checks, may_connect=may_connect), *follow_tools(jobs)]
