"""Tells which toolchains a command may use. Each overlay takes time, so only theirs are made."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness_tools.sandbox.inventory import Tree
from harness_tools.sandbox.toolchains.table import TOOLCHAINS

_MANIFESTS = frozenset(name for toolchain in TOOLCHAINS for name in toolchain.manifests)
_MAX_FOLDERS = 200


def used_by_project(root: Path, tree: Tree | None) -> set[str]:
    """The names of those with a manifest in or above the root. Blocks.

    Without a tree, only the first level below the root is looked at.
    """
    folders = [root, *root.parents]
    if not tree:
        with suppress(OSError):
            folders += islice(root.glob("*/"), _MAX_FOLDERS)
    found = {name for name in _MANIFESTS if _is_in(name, folders)}
    for listing in tree.listings.values() if tree else ():
        found |= _MANIFESTS.intersection(listing.files)
    return {t.name for t in TOOLCHAINS if not t.manifests or found.intersection(t.manifests)}


def named_in(argv: Sequence[str]) -> set[str]:
    """The names of those whose program is a word of the command, or of a script in it."""
    words = set(re.findall(r"[\w-]+", " ".join(argv)))
    return {toolchain.name for toolchain in TOOLCHAINS if words.intersection(toolchain.programs)}


def _is_in(name: str, folders: Iterable[Path]) -> bool:
    return any(os.access(f"{folder}/{name}", os.F_OK) for folder in folders)
