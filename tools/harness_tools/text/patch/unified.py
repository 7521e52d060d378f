"""Unified diffs, as git and diff write them and as models imitate them."""

import re

from harness_tools.text.patch.model import FilePatch, Hunk, is_hunk_line, malformed, unmarked
from harness_tools.text.quoting import quoted, unquoted

_GIT = "diff --git "
_EXTENDED = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|index|(?:dis)?similarity index"
    r"|(?:rename|copy) (?:from|to)) (.*)"
)
_TIMESTAMP = re.compile(r"\t.*| \d{4}-\d\d-\d\d \d\d:\d\d.*")
_MAIL_RULES = ("-- ", "---")
_ENDS_A_HUNK = re.compile(r"\0|@@|--- |diff |Index: |Only in |(GIT b|B)inary |```|~~~|</|EOF$")


def parse_unified(lines: list[str], start: int) -> list[FilePatch]:
    return _Parser(lines, start).files()


class _Parser:
    """Reads a unified diff line by line."""

    def __init__(self, lines: list[str], start: int) -> None:
        self._lines, self._at = lines, start

    def _peek(self, ahead: int = 0) -> str:
        index = self._at + ahead
        return self._lines[index] if index < len(self._lines) else "\0"

    def _names_follow(self, ahead: int = 0) -> bool:
        return self._peek(ahead).startswith("--- ") and self._peek(ahead + 1).startswith("+++ ")

    def files(self) -> list[FilePatch]:
        files, passed = [], None
        while self._at < len(self._lines):
            line = self._peek()
            if line.startswith(_GIT) or self._names_follow():
                files.append(self._file())
                passed = None
                continue
            passed = self._at if passed is None else passed
            if line.startswith(("GIT binary patch", "Binary files ")):
                raise malformed(self._at, "binary changes are not applied. Leave that file out.")
            # Passing over these would apply part of a patch and call it done.
            if files and line.startswith(("+", "-", "@@", "*** ")) and line not in _MAIL_RULES:
                raise unmarked(passed)
            self._at += 1
        return files

    def _file(self) -> FilePatch:
        start, from_git = self._at, self._peek().startswith(_GIT)
        names: tuple[str | None, str | None] | None = None
        fields: dict[str, str] = {}
        if from_git:
            names = _git_names(self._peek().removeprefix(_GIT))
            self._at += 1
            while extended := _EXTENDED.match(self._peek()):
                fields[extended[1]] = extended[2].strip()
                self._at += 1
        if self._names_follow():
            names = names or _without_prefixes(_name(self._peek()), _name(self._peek(1)))
            if _name(self._peek()) is None:
                names = None, names[1]
            if _name(self._peek(1)) is None:
                names = names[0], None
            self._at += 2
        file = _described(names, fields, start)
        while self._peek().startswith("@@") or (not self._peek() and self._peek(1)[:2] == "@@"):
            self._at += not self._peek()
            file.hunks.append(self._hunk(trust_counts=from_git))
        if file.source is None and self._lacks_marks(file.hunks):
            raise malformed(start, "each line of a new file must begin with '+'.")
        idle = file.source == file.target and not file.hunks and file.executable is None
        if idle and not self._peek().startswith(("GIT binary patch", "Binary files ")):
            raise malformed(
                self._at, f"expected a hunk for {quoted(str(file.source))}, beginning with '@@'."
            )
        return file

    def _lacks_marks(self, hunks: list[Hunk]) -> bool:
        """Whether a new file has content with no `+` before it."""
        if hunks:
            return any(mark != "+" and line.strip() for hunk in hunks for mark, line in hunk.lines)
        following = self._peek() or self._peek(1)
        return not (is_hunk_line(following) or _ENDS_A_HUNK.match(following))

    def _hunk(self, *, trust_counts: bool) -> Hunk:
        hunk = Hunk()
        counts = hunk.add_heading(self._peek())
        self._at += 1
        length = self._counted_length(*counts) if counts and trust_counts else None
        if length is None:
            length = 0
            while is_hunk_line(self._peek(length)) and not (
                self._names_follow(length) and self._peek(length + 2).startswith("@@")
            ):
                length += 1
        hunk.extend(self._lines[self._at : self._at + length])
        if not hunk.lines:
            raise unmarked(self._at)
        self._at += length
        if self._breaks_off(hunk, counts):
            raise unmarked(self._at)
        if hunk.old:  # here the text after `@@` is often a remark, so context alone decides
            hunk.anchors.clear()
        return hunk

    def _breaks_off(self, hunk: Hunk, counts: tuple[int, int] | None) -> bool:
        """Whether what follows could be more of the hunk, which would be lost as prose."""
        if _ENDS_A_HUNK.match(self._peek()) or counts == (len(hunk.old), len(hunk.new)):
            return False
        return bool(self._peek(-1)) or (counts is not None and counts[1] > len(hunk.new))

    def _counted_length(self, old: int, new: int) -> int | None:
        """How many lines the hunk has, if its counts are right. Models often get them wrong."""
        length = 0
        while is_hunk_line(line := self._peek(length)) and (old > 0 or new > 0 or line[:1] == "\\"):
            old -= not line.startswith(("+", "\\"))
            new -= not line.startswith(("-", "\\"))
            length += 1
        signature = line == "-- " and self._peek(length + 1)[:1].isdigit()
        return length if old == new == 0 and (signature or not is_hunk_line(line)) else None


def _described(
    names: tuple[str | None, str | None] | None, fields: dict[str, str], index: int
) -> FilePatch:
    for verb in ("rename", "copy"):
        if f"{verb} from" in fields and f"{verb} to" in fields:
            names = unquoted(fields[f"{verb} from"]), unquoted(fields[f"{verb} to"])
    source, target = names or (None, None)
    source = None if "new file mode" in fields else source
    target = None if "deleted file mode" in fields else target
    if source is None and target is None:
        raise malformed(index, "the file's name is unclear. Add '--- a/PATH' and '+++ b/PATH'.")
    modes = [value.rpartition(" ")[2] for key, value in fields.items() if "mode" in key]
    if any(not mode.startswith("100") for mode in modes) or fields.get("index", "").endswith(
        (" 120000", " 160000")
    ):
        raise malformed(index, "a patch changes only regular files, not links or submodules.")
    mode = fields.get("new mode") or fields.get("new file mode")
    executable = mode.startswith("1007") if mode else None
    return FilePatch(source, target, executable=executable, copies="copy to" in fields)


def _git_names(both: str) -> tuple[str | None, str | None] | None:
    """The names in a `diff --git` line, if they are the same file's. With spaces in them, only
    that tells where one ends."""
    middle = len(both) // 2
    old, new = unquoted(both[:middle]), unquoted(both[middle + 1 :])
    if both[middle : middle + 1] != " ":
        return None
    if old != new:
        old, new = old.partition("/")[2], new.partition("/")[2]
    return (old, new) if old and old == new else None


def _name(line: str) -> str | None:
    name = unquoted(_TIMESTAMP.sub("", line[4:]).strip())
    return None if name in ("/dev/null", "a/dev/null", "b/dev/null") else name


def _without_prefixes(old: str | None, new: str | None) -> tuple[str | None, str | None]:
    if (old is None or old.startswith("a/")) and (new is None or new.startswith("b/")):
        return old and old[2:], new and new[2:]
    # As in `diff -u f.orig f`, where the two names are not a move.
    return old and (new or old), new
