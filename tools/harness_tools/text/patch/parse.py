"""Tells the two formats apart."""

from harness_tools.errors import ToolError
from harness_tools.text.patch.model import FilePatch
from harness_tools.text.patch.unified import parse_unified
from harness_tools.text.patch.v4a import is_v4a_heading, parse_v4a


def parse_patch(patch: str) -> list[FilePatch]:
    """Parse a V4A patch or a unified diff, skipping prose or a code fence around it.

    Raises nothing but `ToolError`.
    """
    lines = patch.removeprefix("\ufeff").removesuffix("\n").split("\n")
    for index, line in enumerate(lines):
        v4a = is_v4a_heading(line)
        if v4a or line.startswith(("diff --git ", "--- ")):
            # A CR on a heading came from the patch's transport. Elsewhere it belongs to the file.
            if line.endswith("\r"):
                lines = [line.removesuffix("\r") for line in lines]
            if files := (parse_v4a if v4a else parse_unified)(lines, index):
                return files
            break
    raise ToolError(
        "invalid",
        "The patch names no file. Begin with '*** Begin Patch' and '*** Update File: PATH', "
        "or with '--- a/PATH' and '+++ b/PATH'.",
    )
