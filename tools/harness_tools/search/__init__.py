"""The tools that look for files and text."""

from typing import Any

from harness_tools.search.content import fs_search
from harness_tools.search.find import fs_find
from harness_tools.search.listing import fs_list
from harness_tools.search.tracked import FindTracked
from harness_tools.tool import Tool


def search_tools(find_tracked: FindTracked) -> list[Tool[Any]]:
    return [fs_list(find_tracked), fs_find(find_tracked), fs_search(find_tracked)]
