"""The files that ripgrep passes over in a walk, though it searches one that it is given."""

import codecs
from contextlib import suppress

from harness_tools.errors import ToolError
from harness_tools.search.patterns import MAX_MULTILINE_BYTES
from harness_tools.workspace.paths import Workspace

_SNIFFED_BYTES = 64 * 1024  # what ripgrep reads first


def is_binary(workspace: Workspace, path: str) -> bool:
    with suppress(ToolError, OSError), workspace.open(path) as file:
        head = file.read(_SNIFFED_BYTES)
        return b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return False


def is_too_large(workspace: Workspace, path: str) -> bool:
    """Whether a file is too large to be matched across lines."""
    with suppress(ToolError):
        status = workspace.status(path)
        return status is not None and status.st_size > MAX_MULTILINE_BYTES
    return False
