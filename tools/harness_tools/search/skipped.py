"""Says what an empty result has passed over, and how to include it.

Nothing here depends on the pattern, and nothing is named that the policy hides.
"""

import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import anyio

from harness_tools.errors import ToolError
from harness_tools.search.folders import entries, files_below
from harness_tools.search.globs import Glob
from harness_tools.search.patterns import MAX_MULTILINE_BYTES
from harness_tools.search.unsearched import is_binary, is_too_large
from harness_tools.search.walk import Walk
from harness_tools.text.quoting import quoted
from harness_tools.tool import Context
from harness_tools.workspace.paths import MAX_DEPTH, Workspace

# To name what was skipped in a larger tree would take several times as long as the search.
_SMALL_TREE = 1_000
_NAMED = 3
_MAX_NAME = 80
_AS_PATH = "Give one as path to search it."
_IGNORED, _LINKS = "ignored files", "links"

Unsearched = tuple[str, Callable[[Workspace, str], bool]]
"""A kind of file whose content a search passes over, and the test for it."""
BINARY: Unsearched = "binary files", is_binary
TOO_LARGE: Unsearched = f"files over {MAX_MULTILINE_BYTES // 1024**2} MB", is_too_large


async def what_was_skipped(
    context: Context, walk: Walk, glob: Glob | None, unsearched: Sequence[Unsearched] = ()
) -> str:
    """The closing lines of an empty result."""
    if not walk.is_folder:
        return ""
    if (files := await walk.files(at_most=_SMALL_TREE)) is not None:
        survey = _Survey(context, walk, glob, files)
        return await anyio.to_thread.run_sync(survey.notes, unsearched)
    ignored = "" if walk.enters_ignored else f"{_IGNORED} (set ignored=true), and any "
    others = " or ".join([*(kind for kind, _ in unsearched), _LINKS])
    return f"\n[Skipped: any {ignored}{others} (give one as path).]"


class _Survey:
    """Compares a small tree with the files that a walk found in it."""

    def __init__(
        self, context: Context, walk: Walk, glob: Glob | None, files: Collection[str]
    ) -> None:
        self._workspace, self._may_read = walk.workspace, context.may_read
        self._start, self._glob, self._files = walk.start, glob, files

    def notes(self, unsearched: Sequence[Unsearched]) -> str:
        passed_over = sorted(self._passed_over())
        ignored = (path for path, is_link in passed_over if not is_link and self._is_wanted(path))
        notes = _note(_IGNORED, ignored, "Set ignored=true to include them.")
        for kind, applies in unsearched:
            wanted = filter(self._is_wanted, sorted(self._files))
            notes += _note(kind, filter(partial(applies, self._workspace), wanted), _AS_PATH)
        links = (path for path, is_link in passed_over if is_link and self._leads_on(path))
        return notes + _note(_LINKS, links, "Give one as path to follow it.")

    def _passed_over(self) -> Iterator[tuple[str, bool]]:
        """Each path, and whether it is a link. A folder ends in `/`."""
        entered = {self._start}
        for folder in self._files:
            while (folder := folder.rpartition("/")[0] or ".") not in entered:
                entered.add(folder)
        pending = [self._start]
        while pending:
            with suppress(OSError):
                for path, status in entries(self._workspace, pending.pop()):
                    if stat.S_ISLNK(status.st_mode):
                        yield path, True
                    elif stat.S_ISREG(status.st_mode) and path not in self._files:
                        yield path, False
                    elif not stat.S_ISDIR(status.st_mode) or path.count("/") >= MAX_DEPTH:
                        continue
                    elif path in entered or not any(files_below(self._workspace, path)):
                        pending.append(path)
                    else:
                        yield f"{path}/", False

    def _is_wanted(self, path: str) -> bool:
        if not path.endswith("/"):
            return (not self._glob or self._glob.matches(path)) and self._may_read(path)
        below = islice(files_below(self._workspace, path[:-1]), _SMALL_TREE)
        return self._may_read(path[:-1]) and any(map(self._may_read, below))

    def _leads_on(self, link: str) -> bool:
        """Whether following a link could add to the result."""
        try:
            target = self._workspace.resolve(link).path
            status = self._workspace.status(target)
        except ToolError:
            return self._may_read(link)
        if status is None or not self._may_read(target):
            return False
        return self._may_read(link) if stat.S_ISDIR(status.st_mode) else self._is_wanted(link)


def _note(kind: str, paths: Iterable[str], advice: str) -> str:
    if not (first := [quoted(path) for path in islice(paths, _NAMED + 1)]):
        return ""
    names = [name for name in first[:_NAMED] if len(name) <= _MAX_NAME]
    listed = ", ".join(names) + (" and more" if len(names) < len(first) else "")
    return f"\n[Skipped: {kind}{f' ({listed})' if names else ''}. {advice}]"
