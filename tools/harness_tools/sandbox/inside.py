"""What a command sees inside the root, expressed in as few mounts as possible."""

import os
from pathlib import Path

from harness_tools.sandbox.inventory import Tree
from harness_tools.sandbox.marks import Mark
from harness_tools.sandbox.view import Access
from harness_tools.workspace.paths import repository_top

_BY_STRICTNESS = (Access.WRITABLE, Access.READ_ONLY, Access.HIDDEN)
_WRITABLE, _READ_ONLY, _HIDDEN = range(3)


def inside_places(root: Path, tree: Tree, *, writable: bool) -> dict[Path, Access]:
    least = _WRITABLE if writable else _READ_ONLY
    floors = _floors(tree)
    levels: dict[Path, int] = {root: least}
    targets: dict[Path, int] = {}
    in_force = {"": least}
    for folder, listing in tree.listings.items():
        if folder:
            in_force.setdefault(folder, in_force[folder[: folder.rfind("/", 0, -1) + 1]])
        if in_force[folder] == _HIDDEN:
            continue
        if not listing.readable:  # a command could make it readable, and we know nothing of it
            levels[root / folder] = _HIDDEN
        for name, mark in listing.marked.items():
            path = folder + name
            level = max(least, floors.get(f"{path}/", _level(mark)))
            if name in listing.links:
                # A link takes no mount. What may not be read is hidden where it leads.
                if Mark.HIDDEN in mark:
                    targets[Path(os.path.realpath(root / path))] = _HIDDEN
            # Python does without its caches, and there may be thousands.
            elif level != in_force[folder] and (name != "__pycache__" or level > in_force[folder]):
                levels[root / path] = in_force[f"{path}/"] = level
    for path, mark in tree.unlisted.items():
        target = Path(os.path.realpath(root / path))
        targets[target] = max(_level(mark), targets.get(target, _WRITABLE))
    top = repository_top(root) or root
    for target, level in targets.items():
        is_ours = target.is_relative_to(root) and target != root and target.exists()
        is_beside = target.is_relative_to(top) and not root.is_relative_to(target)
        if is_ours or (level == _HIDDEN and (is_beside or target.is_file())):
            outer = next((levels[p] for p in (target, *target.parents) if p in levels), least)
            levels[target] = max(level, outer)
    return {path: _BY_STRICTNESS[level] for path, level in levels.items() if os.path.exists(path)}


def _level(mark: Mark) -> int:
    if Mark.HIDDEN in mark:
        return _HIDDEN
    return _READ_ONLY if mark & (Mark.READ_ONLY | Mark.GUARDED) else _WRITABLE


def _floors(tree: Tree) -> dict[str, int]:
    """For each marked folder, the level that holds for it and for all in it but build output."""
    floors: dict[str, int] = {}
    for folder, listing in reversed(list(tree.listings.items())):
        for name, mark in listing.marked.items():
            path = f"{folder}{name}/"
            if inner := tree.listings.get(path):
                contents = (
                    floors.get(f"{path}{child}/", _level(its))
                    for child, its in (*inner.files.items(), *inner.folders.items())
                    if its is not Mark.BUILD
                )
                floors[path] = min((_level(mark), *contents))
    return floors
