"""Patches, from their text to the text they produce. Nothing here touches a file."""

from harness_tools.text.patch.hunks import apply_hunks
from harness_tools.text.patch.model import FilePatch
from harness_tools.text.patch.parse import parse_patch

__all__ = ["FilePatch", "apply_hunks", "parse_patch"]
