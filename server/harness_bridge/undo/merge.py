"""Takes one change out of a file that may have changed again since."""

from harness_tools.text.alignment import opcodes
from harness_tools.text.changes import Entry
from harness_tools.text.encodings import split_lines

_Edit = tuple[int, int, list[str]]


class ConflictError(Exception):
    """A later change stands in the way. The message says what happened to the path."""


def revert(
    current: Entry | None, before: Entry | None, after: Entry | None, *, force: bool = False
) -> Entry | None:
    """`current` without the change from `before` to `after`, and with every later one."""
    if current in (before, after):
        return before
    if current is None:
        raise ConflictError("it has been deleted since")
    if after is None:
        if before and before.holds_same(current):
            return current
        raise ConflictError("something else has been put there since")
    if before is None or not before.kind == after.kind == current.kind:
        if current.holds_same(after):
            return before
        raise ConflictError("it has been changed since")
    mode = before.mode if current.mode == after.mode else current.mode
    if current.holds_same(before) or current.holds_same(after):
        return before.with_mode(mode)
    if before.holds_same(after):
        return current.with_mode(mode)
    sides = (current, before, after)
    if current.kind != "file" or any(not e.can_be_shown or b"\0" in e.data for e in sides):
        raise ConflictError("it has been changed since, and has no lines to merge")
    return Entry("file", _merge(after.data, before.data, current.data, force), mode)


def replay(current: Entry | None, before: Entry | None, after: Entry | None) -> Entry | None:
    """`current` with the change from `before` to `after`, which was made to another copy."""
    merged = revert(current, after, before)
    if current and before and after and merged and current.kind == before.kind == after.kind:
        # The copies may differ in other bits, as by another umask.
        flipped = before.mode ^ after.mode
        return merged.with_mode(current.mode & ~flipped | after.mode & flipped)
    return merged


def overrule(current: Entry | None, before: Entry | None, after: Entry | None) -> Entry | None:
    """Like `revert`, but later changes that stand in the way go too. For showing, never writing."""
    try:
        return revert(current, before, after, force=True)
    except ConflictError:
        return before


def _merge(base: bytes, ours: bytes, theirs: bytes, force: bool) -> bytes:
    """Both sides' edits to `base`. Edits to neighbouring lines do not conflict."""
    lines = _lines(base)
    our_edits = _edits(lines, _lines(ours))
    kept: list[_Edit] = []
    for edit in sorted([*our_edits, *_edits(lines, _lines(theirs))]):
        if kept and edit == kept[-1]:
            continue
        # Two insertions at one place overlap nowhere, but their order would be a guess.
        if not kept or not (edit[0] < kept[-1][1] or edit[:2] == kept[-1][:2]):
            kept.append(edit)
        elif not force:
            raise ConflictError(f"the same lines have been changed since, near line {edit[0] + 1}")
        elif edit in our_edits:
            kept[-1] = edit
    merged: list[str] = []
    done = 0
    for start, end, new in kept:
        merged += [*lines[done:start], *new]
        done = end
    merged += lines[done:]
    if not all(line.endswith("\n") for line in merged[:-1]):
        raise ConflictError("its last line has been changed since")
    return "".join(merged).encode("latin-1")


def _lines(data: bytes) -> list[str]:
    return split_lines(data.decode("latin-1"))  # every byte stands for itself


def _edits(old: list[str], new: list[str]) -> list[_Edit]:
    return [(i1, i2, new[j1:j2]) for tag, i1, i2, j1, j2 in opcodes(old, new) if tag != "equal"]
