"""The tools that look for files and text."""

from typing import Any

from harness_tools.search.content import FS_SEARCH
from harness_tools.search.ripgrep import find_ripgrep
from harness_tools.tool import Tool

__all__ = ["find_ripgrep", "search_tools"]


def search_tools() -> list[Tool[Any]]:
    return [FS_SEARCH]
