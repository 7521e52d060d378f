"""Finds the conflict markers that a commit would add."""

import re
import stat
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.lfs import MAX_POINTER_BYTES
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.program import Git
from harness_tools.text.quoting import quoted
from harness_tools.workspace.paths import Workspace

_USUAL_SIZE = 7
_LISTED_FILES, _LISTED_LINES = 20, 6
# Git picks the files in which the number of such lines has changed, so few are ever read.
_SUSPECTS = (
    *("diff-tree", "-r", "-z", "--relative", "--find-renames", "--diff-filter=AMRT"),
    *("--no-textconv", "--pickaxe-regex", "-S^(<<<<|>>>>|[|]{4})", SUBMODULES_UNENTERED),
)


async def require_no_markers(git: Git, tree: str, earlier: Sequence[str]) -> None:
    """Refuse a tree that has conflict markers beyond those of the `earlier` commits."""
    suspects = await _suspects(git, earlier[0], tree)
    for commit in earlier[1:]:
        others = await _suspects(git, commit, tree) if suspects else {}
        suspects = {p: [*its, *others[p][1:]] for p, its in suspects.items() if p in others}
    if not suspects:
        return
    blobs = await git.blobs({name for names in suspects.values() for name in names})
    sizes = await git.attribute("conflict-marker-size", suspects)

    def check() -> None:
        found = {}
        for path, names in suspects.items():
            new, *old = (blobs[name] for name in names)
            size = re.fullmatch(r"[1-9][0-9]{0,2}", sizes.get(path, ""))
            found[path] = _marked_lines(new, old, int(size[0]) if size else _USUAL_SIZE)
        _refuse(found)

    await anyio.to_thread.run_sync(check)


def require_resolved_pointers(workspace: Workspace, conflicts: Iterable[str]) -> None:
    """Refuse a conflict between two LFS pointers: the filter would store it as the file. Blocks."""
    for path in conflicts:
        if (status := workspace.status(path)) and stat.S_ISREG(status.st_mode):
            with workspace.open(path) as file:
                head = file.read(2 * MAX_POINTER_BYTES)
            if b"\noid sha256:" in head:
                _refuse({path: _marked_lines(head)})


def _marked_lines(data: bytes, earlier: Iterable[bytes] = (), size: int = _USUAL_SIZE) -> list[int]:
    """The numbers of the lines with a marker that no `earlier` version has as often.

    `=======` does not count: by itself, it underlines a heading.
    """
    # Git makes them one longer where a file was also renamed.
    marker = re.compile(rb"([<>|])\1{%d,%d}(?: .*)?" % (size - 1, size))

    def find(version: bytes) -> dict[int, bytes]:
        lines = enumerate((line.removesuffix(b"\r") for line in version.split(b"\n")), 1)
        return {number: line for number, line in lines if marker.fullmatch(line)}

    found, known = find(data), Counter[bytes]()
    for version in earlier:
        known |= Counter(find(version).values())
    added = Counter(found.values()) - known
    return [number for number, line in found.items() if line in added]


def _refuse(found: Mapping[str, Sequence[int]]) -> None:
    """Raise `ToolError` if any of these files has a marked line."""
    places = [
        f"  {quoted(path)}: line {', '.join(map(str, lines[:_LISTED_LINES]))}"
        + (" and more" if lines[_LISTED_LINES:] else "")
        for path, lines in found.items()
        if lines
    ]
    if places[_LISTED_FILES:]:
        places[_LISTED_FILES:] = [f"  and {len(places) - _LISTED_FILES:,} more"]
    if places:
        advice = (
            "Resolve each conflict, and repeat the call with these files in paths. For a file that "
            "is meant to hold such lines, set conflict-marker-size=32 in .gitattributes."
        )
        raise ToolError("invalid", "\n".join(["Conflict markers are left in:", *places, advice]))


async def _suspects(git: Git, commit: str, tree: str) -> dict[str, list[str]]:
    """The files that may have new markers, each with its blob and then any that it had before."""
    suspects, fields = {}, iter(await git.fields(*_SUSPECTS, commit, tree))
    for record in fields:
        old_mode, new_mode, old, new, status = record.removeprefix(":").split()
        if status.startswith("R"):
            next(fields)
        path = next(fields)
        if new_mode.startswith("10"):
            suspects[path] = [new, old] if old_mode.startswith("10") else [new]
    return suspects
