"""The git tools."""

from typing import Any

from harness_tools.git.diff import GIT_DIFF
from harness_tools.git.status import GIT_STATUS
from harness_tools.sandbox import Sandbox
from harness_tools.tool import Tool


def git_tools(sandbox: Sandbox) -> list[Tool[Any]]:
    return [GIT_STATUS, GIT_DIFF]
