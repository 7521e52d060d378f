"""One error for all the files that a call has to read first, so that one round of reads will do."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from harness_tools.errors import ToolError
from harness_tools.results import PAGE_BYTES, valid_unicode
from harness_tools.text.quoting import quoted
from harness_tools.workspace.shown_lines import Shown
from harness_tools.workspace.stamps import UnreadError

_NAMES_BYTES = 10_000
_MAX_DIFFS = 4


def plan_each(steps: Iterable[tuple[str, Callable[[], None]]]) -> None:
    """Take the steps of a plan, each with its file. After an unread file, look for the others."""
    unread: list[UnreadError] = []
    failed: set[str] = set()
    for path, step in steps:
        if path in failed:
            continue
        try:
            step()
        except ToolError as error:
            failed.add(path)
            if isinstance(error, UnreadError):
                unread.append(error)
            elif not unread:
                raise
    if unread:
        raise unread[0] if len(unread) == 1 else _together(unread)


def _together(errors: Sequence[UnreadError]) -> UnreadError:
    paths = list(dict.fromkeys(path for error in errors for path in error.paths))
    names = [quoted(path) for path in paths]
    fitting = sum(used <= _NAMES_BYTES for used in accumulate(_size(name) + 2 for name in names))
    more = f" and {len(names) - fitting:,} more" if fitting < len(names) else ""
    message = f"Nothing was changed. First call fs_read on {', '.join(names[:fitting])}{more}."
    shown: list[Shown] = []
    for error in [error for error in errors if error.shown][:_MAX_DIFFS]:
        if _size(longer := f"{message}\n{error.message}") <= PAGE_BYTES:
            message = longer
            shown += error.shown
    are_stale = all(error.code == "stale" for error in errors)
    return UnreadError("stale" if are_stale else "not_read", message, paths, shown)


def _size(text: str) -> int:
    return len(valid_unicode(text).encode())
