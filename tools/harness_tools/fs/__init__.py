"""The file tools."""

from typing import Any

from harness_policy import Policy
from harness_tools.fs.edit import FS_EDIT
from harness_tools.fs.read import FS_READ
from harness_tools.fs.write import FS_WRITE
from harness_tools.search import search_tools
from harness_tools.tool import Tool


def file_tools(policy: Policy) -> list[Tool[Any]]:
    return [FS_READ, *search_tools(), FS_WRITE, FS_EDIT]
