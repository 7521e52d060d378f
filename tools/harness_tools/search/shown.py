"""Counts the lines of a search's page as read."""

import codecs
import os
from collections.abc import Mapping
from contextlib import suppress

from harness_tools.errors import ToolError
from harness_tools.process.offloading import FEW_PATHS, SMALL_TEXT_BYTES, offload
from harness_tools.text.changes import MAX_EDITABLE_BYTES, Entry
from harness_tools.tool import Context
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.shown_lines import Shown, confirmed

_SMALL_BYTES = 4 * SMALL_TEXT_BYTES


async def note_shown(context: Context, shown: Mapping[str, Mapping[int, str]]) -> None:
    """Remember each file's hash with its lines, given as the page has them."""
    workspace = context.workspace
    is_small = len(shown) <= FEW_PATHS and sum(_size(workspace, p) for p in shown) <= _SMALL_BYTES
    for path, digest, lines in await offload(_confirm, workspace, shown, unless=is_small):
        context.stamps.note_shown(path, digest, lines)


def _size(workspace: Workspace, path: str) -> int:
    with suppress(ToolError):
        return status.st_size if (status := workspace.status(path)) else 0
    return 0


def _confirm(workspace: Workspace, shown: Mapping[str, Mapping[int, str]]) -> list[Shown]:
    room, found = MAX_EDITABLE_BYTES, []  # for all files together, so that a search stays quick
    for path, texts in shown.items():
        with suppress(ToolError, OSError, UnicodeError), workspace.open(path) as file:
            if (size := os.fstat(file.fileno()).st_size) <= room:
                room -= size
                entry = Entry("file", file.read(size), 0)
                found.append((path, entry.digest, confirmed(_text(entry.data), texts)))
    return found


def _text(data: bytes) -> str:
    """As ripgrep decodes it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "surrogatepass")
    return data.decode("utf-8-sig", "surrogateescape")
