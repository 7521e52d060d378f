"""Changes as unified diffs: one form to read, and one that `git apply` takes."""

import base64
import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence

from harness_tools.text.alignment import Opcode, opcodes
from harness_tools.text.changes import Change, Entry, find_moves
from harness_tools.text.encodings import UTF8, Encoding, detect, split_lines
from harness_tools.text.escaping import escape_source
from harness_tools.text.quoting import quoted

_NO_FINAL_NEWLINE = "\n\\ No newline at end of file\n"
_BINARY_LINE_LENGTHS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_NEEDS_QUOTING = re.compile(r'[^ -~]|["\\]')
_UNPRINTABLE = re.compile("[\0-\x08\x0e-\x1f\ud800-\udfff]")


def hunks(a: Sequence[str], b: Sequence[str], context: int = 3) -> Iterator[str]:
    """The lines of a unified diff below its heading. `a` and `b` are lines with their ends."""
    for group in _nearby([code for code in opcodes(a, b) if code[0] != "equal"], 2 * context):
        lead, trail = min(context, group[0][1]), min(context, len(a) - group[-1][2])
        at, end = group[0][1] - lead, group[-1][2] + trail
        yield f"@@ -{_span(at, end)} +{_span(group[0][3] - lead, group[-1][4] + trail)} @@\n"
        for _, i1, i2, j1, j2 in group:
            yield from _marked(" ", a[at:i1])
            yield from _marked("-", a[i1:i2])
            yield from _marked("+", b[j1:j2])
            at = i2
        yield from _marked(" ", a[at:end])


def _nearby(edits: list[Opcode], gap: int) -> list[list[Opcode]]:
    groups: list[list[Opcode]] = []
    for edit in edits:
        if not groups or edit[1] - groups[-1][-1][2] > gap:
            groups.append([])
        groups[-1].append(edit)
    return groups


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    return (mark + line + ("" if line.endswith("\n") else _NO_FINAL_NEWLINE) for line in lines)


def readable_diff(changes: Iterable[Change]) -> str:
    """A diff for a person or a model to read. Whatever lines cannot show is said in words."""
    changes = [change for change in changes if change.before != change.after]
    sources = find_moves(changes)
    moved = set(sources.values())
    return "".join(
        f"rename from {_shown(sources[change.path])}\nrename to {_shown(change.path)}\n"
        if change.path in sources and not change.before
        else _readable_file(change)
        for change in changes
        if change.after or change.path not in moved
    )


def _shown(path: str) -> str:
    return escape_source(quoted(path))


def _readable_file(change: Change) -> str:
    before, after, path = change.before, change.after, change.path
    if not (before and after) and (only := before or after) and only.kind == "folder":
        return f"{'deleted' if before else 'new'} folder {_shown(f'{path}/')}\n"
    if not change.can_be_shown:
        verb = "changed" if before and after else "deleted" if before else "new"
        return f"{verb} file {_shown(path)}, too large to show\n"
    (old_encoding, old), (new_encoding, new) = _as_text(before), _as_text(after)
    heading = [
        f"--- {_shown(f'a/{path}') if before else '/dev/null'}",
        f"+++ {_shown(f'b/{path}') if after else '/dev/null'}",
    ]
    was, now = _traits(before, old_encoding), _traits(after, new_encoding)
    if before and after:
        differing = [(a, b) for a, b in zip(was, now, strict=True) if a != b]
        heading += [f"\\ {a} becomes {b}" for a, b in differing]
    else:
        usual = {"file", "mode 644", "mode 664", str(UTF8)}
        notable = [trait for trait in was + now if trait not in usual]
        if not any(entry and entry.data for entry in (before, after)):
            notable.append("empty")
        if notable:
            heading.append(f"\\ {', '.join(notable)}")
    # Carriage returns are shown, unless every line has one both before and after.
    if old and new and all(text.count("\r\n") == text.count("\n") for text in (old, new)):
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    return "\n".join([*heading, escape_source("".join(hunks(split_lines(old), split_lines(new))))])


def _as_text(entry: Entry | None) -> tuple[Encoding | None, str]:
    if entry is None:
        return UTF8, ""
    if encoding := detect(entry.data):
        return encoding, encoding.decode(entry.data) + ("\n" if entry.kind == "link" else "")
    # One NUL makes a script binary, and it still runs. So what can be read as text is shown.
    text = UTF8.decode(entry.data)
    sample = text[:8_000]
    return None, text if len(_UNPRINTABLE.findall(sample)) <= len(sample) // 10 else ""


def _traits(entry: Entry | None, encoding: Encoding | None) -> list[str]:
    if entry is None:
        return []
    form = encoding or f"binary ({len(entry.data):,} bytes, SHA-256 {entry.digest[:12]})"
    return [entry.kind, f"mode {entry.mode:03o}", str(form)]


def git_patch(changes: Iterable[Change]) -> bytes:
    """A patch for `git apply`, given one change a path. Like git, it leaves out folders, and of a
    mode it keeps only whether the file is executable."""
    parts: list[str] = []
    for change in changes:
        before, after = (
            entry if entry and entry.kind != "folder" else None
            for entry in (change.before, change.after)
        )
        retyped = before and after and before.kind != after.kind
        for old, new in [(before, None), (None, after)] if retyped else [(before, after)]:
            parts += _git_file(change.path, old, new)
    return "".join(parts).encode("latin-1")


def _git_file(path: str, before: Entry | None, after: Entry | None) -> Iterator[str]:
    """Yields bytes as Latin-1 text."""
    old, new = before.data if before else b"", after.data if after else b""
    old_mode, new_mode = _git_mode(before), _git_mode(after)
    if (old, old_mode) == (new, new_mode):
        return
    a, b = _git_name("a", path), _git_name("b", path)
    yield f"diff --git {a} {b}\n"
    if not (before and after):
        yield f"deleted file mode {old_mode}\n" if before else f"new file mode {new_mode}\n"
    elif old_mode != new_mode:
        yield f"old mode {old_mode}\nnew mode {new_mode}\n"
    if old == new:
        return
    same_mode = f" {old_mode}" if old_mode == new_mode else ""
    yield f"index {_git_id(before)}..{_git_id(after)}{same_mode}\n"
    if b"\0" in old or b"\0" in new:
        yield "GIT binary patch\n"
        yield from _git_literal(new)
        yield from _git_literal(old)
    else:
        tab = "\t" if " " in path else ""
        yield f"--- {a + tab if before else '/dev/null'}\n+++ {b + tab if after else '/dev/null'}\n"
        yield from hunks(split_lines(old.decode("latin-1")), split_lines(new.decode("latin-1")))


def _git_mode(entry: Entry | None) -> str | None:
    if entry is None:
        return None
    return "120000" if entry.kind == "link" else "100755" if entry.mode & 0o100 else "100644"


def _git_name(side: str, path: str) -> str:
    name = f"{side}/{os.fsencode(path).decode('latin-1')}"
    escaped = _NEEDS_QUOTING.sub(lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _git_id(entry: Entry | None) -> str:
    if entry is None:
        return "0" * 40
    blob = b"blob %d\0%b" % (len(entry.data), entry.data)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _git_literal(data: bytes) -> Iterator[str]:
    yield f"literal {len(data)}\n"
    packed, width = zlib.compress(data), len(_BINARY_LINE_LENGTHS)
    for start in range(0, len(packed), width):
        piece = packed[start : start + width]
        yield _BINARY_LINE_LENGTHS[len(piece) - 1] + base64.b85encode(piece, True).decode() + "\n"
    yield "\n"
