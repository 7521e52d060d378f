"""Removes a folder of ours that another program may have filled."""

import os
from contextlib import suppress
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def remove_tree(top: Path) -> None:
    """Remove all that can be removed, at any depth, and follow no link. Blocks.

    `shutil.rmtree` recurses, and keeps a descriptor open for each level.
    """
    with suppress(OSError):
        _empty(_open(str(top)))
        os.rmdir(top)


def _open(name: str, parent: int | None = None) -> int:
    """Open a folder, and make it ours to change. Go, for one, leaves folders read-only."""
    try:
        folder = os.open(name, _FOLDER, dir_fd=parent)
    except PermissionError:
        with suppress(NotImplementedError, ValueError):  # it has become a link
            os.chmod(name, 0o700, dir_fd=parent, follow_symlinks=False)
        folder = os.open(name, _FOLDER, dir_fd=parent)
    with suppress(OSError):
        os.fchmod(folder, 0o700)
    return folder


def _empty(folder: int) -> None:
    """Empty an open folder, and close it."""
    # For each folder above the open one: what it is, the way down, and the folders still to do.
    above: list[tuple[os.stat_result, str, list[str]]] = []
    try:
        pending = _remove_files(folder)
        while pending or above:
            if pending:
                name = pending.pop()
                try:
                    inner = _open(name, folder)
                except OSError:
                    continue
                above.append((os.fstat(folder), name, pending))
                os.close(folder)
                folder = inner
                pending = _remove_files(folder)
            else:
                expected, name, pending = above.pop()
                inner, folder = folder, os.open("..", _FOLDER, dir_fd=folder)
                os.close(inner)
                if not os.path.samestat(os.fstat(folder), expected):
                    return  # it was moved meanwhile, so this is somebody else's folder
                with suppress(OSError):
                    os.rmdir(name, dir_fd=folder)
    finally:
        os.close(folder)


def _remove_files(folder: int) -> list[str]:
    """Remove all but the folders in an open folder, and return their names."""
    with os.scandir(folder) as entries:
        is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    for name in is_folder:
        if not is_folder[name]:
            with suppress(OSError):
                os.unlink(name, dir_fd=folder)
    return [name for name in is_folder if is_folder[name]]
