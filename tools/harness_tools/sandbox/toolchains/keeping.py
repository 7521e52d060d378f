"""Keeps a command from leaving settings and programs where later commands would find them.

Nothing in a cache is logged, shown or undone, so a check that was turned off there would go unseen.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.sandbox.toolchains.entries import Cache
from harness_tools.sandbox.toolchains.locations import Locations
from harness_tools.sandbox.toolchains.table import TOOLCHAINS
from harness_tools.text.quoting import quoted
from harness_tools.workspace.removal import remove_tree

_FOUND_UNASKED = [
    pattern.removesuffix("/*")
    for toolchain in TOOLCHAINS
    for patterns in (
        *(kind.paths for kind in toolchain.files),
        toolchain.credentials,
        toolchain.found_unasked,
    )
    for pattern in patterns
]
_MAX_LINKS = 40


class Keeping:
    """Tells which of a command's writes to the user's caches last. Blocks."""

    def __init__(self, locations: Locations, search_path: str) -> None:
        self._locations = locations
        self._on_path = [
            folder for folder in search_path.split(os.pathsep) if os.path.isabs(folder)
        ]

    def rules(self, caches: Iterable[tuple[Cache, str, Path]]) -> dict[str, bool]:
        """Whether writes last at each real path and below it, up to the next that is named.

        A cache comes with its path as the toolchain names it, and its real one.
        """
        kept, dropped, on_path = list[str](), list[str](), self._program_folders
        for cache, theirs, real in caches:
            if cache.kept is None:
                kept.append(str(real))
            else:
                kept += (f"{real}/{name}" for name in cache.kept)
                dropped += [str(real)] if theirs == str(real) else _ways_to(theirs)
            if cache.keeps_only_additions:
                dropped += map(str, real.glob("[!.]*"))
            if cache.holds_environments:
                on_path = [path for path in on_path if not path.startswith(f"{real}/")]
        return dict.fromkeys(kept, True) | dict.fromkeys(
            [*dropped, *on_path, *self._settings], False
        )

    @cached_property
    def _settings(self) -> list[str]:
        return [way for path in self._locations.possible(_FOUND_UNASKED) for way in _ways_to(path)]

    @cached_property
    def _program_folders(self) -> list[str]:
        return [way for folder in self._on_path for way in _ways_to(folder)]


def _ways_to(path: str) -> list[str]:
    """The real path, which need not exist, and each link that leads there."""
    ways, current, pending = list[str](), "/", path.split("/")
    while pending and len(ways) < _MAX_LINKS:
        current = os.path.normpath(os.path.join(current, pending.pop(0)))
        with suppress(OSError):
            target = os.readlink(current)
            ways.append(current)
            current = "/" if os.path.isabs(target) else os.path.dirname(current)
            pending[:0] = target.split("/")
    return [*ways, current]


def clear_private_cache(private: Path, env: Mapping[str, str]) -> None:
    """Remove the settings and programs that a command with these variables would find there."""
    for path in _in_private_cache(private, env):
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.lstat(path)
                _remove_below(private, path)
        except OSError as error:
            raise ToolError(
                "failed",
                f"{quoted(str(path))} cannot be cleared ({error.strerror}). Ask the user to delete "
                f"{quoted(str(private))}, which is only a cache.",
            ) from error


def _in_private_cache(private: Path, env: Mapping[str, str]) -> Iterator[Path]:
    for pattern in _FOUND_UNASKED:
        variable, _, rest = pattern.partition("/")
        if (folder := env.get(variable[1:], "")).startswith(f"{private}/"):
            yield Path(folder, rest)


def _remove_below(top: Path, path: Path) -> None:
    """Remove a path, or the link on the way to it. A running command may swap one in."""
    *way, last = path.relative_to(top).parts
    with ExitStack() as stack:
        trash = Path(tempfile.mkdtemp(prefix=f"{top.name}.", dir=top.parent))
        stack.callback(remove_tree, trash)
        stack.callback(os.close, folder := _open_writable(str(top)))
        for name in way:
            try:
                stack.callback(os.close, folder := _open_writable(name, folder))
            except OSError:
                last = name
                break
        with suppress(OSError):  # only a writable folder can be moved
            os.close(_open_writable(last, folder))
        with suppress(FileNotFoundError):
            os.rename(last, trash / last, src_dir_fd=folder)


def _open_writable(name: str, parent: int | None = None) -> int:
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    os.fchmod(folder, 0o700)
    return folder
