"""Reads folders without ripgrep, to see what that leaves out. Call these in a worker thread."""

import os
import stat
from collections.abc import Iterator

import anyio

from harness_tools.workspace.paths import MAX_DEPTH, Workspace


def entries(workspace: Workspace, folder: str) -> Iterator[tuple[str, os.stat_result]]:
    anyio.from_thread.check_cancelled()
    prefix = "" if folder == "." else f"{folder}/"
    with workspace.parent(f"{prefix}.") as (descriptor, _):
        for name in sorted(set(os.listdir(descriptor)) - {".git"}, key=os.fsencode):
            try:
                status = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
            except FileNotFoundError:
                continue
            yield prefix + name, status


def files_below(workspace: Workspace, folder: str) -> Iterator[str]:
    pending = [folder]
    while pending:
        try:
            for path, status in entries(workspace, pending.pop()):
                if stat.S_ISDIR(status.st_mode):
                    if path.count("/") < MAX_DEPTH:
                        pending.append(path)
                elif stat.S_ISREG(status.st_mode):
                    yield path
        except OSError:
            continue
