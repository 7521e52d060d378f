"""The tools that look for files and text."""

from typing import Any

from harness_tools.search.content import fs_search
from harness_tools.search.find import FS_FIND
from harness_tools.search.listing import FS_LIST
from harness_tools.tool import Tool


def search_tools() -> list[Tool[Any]]:
    return [FS_LIST, FS_FIND, fs_search()]
