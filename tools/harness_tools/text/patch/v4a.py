"""V4A, the format of Codex's `apply_patch`.

patch  = "*** Begin Patch" file+ "*** End Patch"
file   = "*** Add File: " path ("+" line)*
       | "*** Delete File: " path
       | "*** Update File: " path ["*** Move to: " path] hunk*
hunk   = ("@@" [anchor])* ((" " | "-" | "+") line)+ ["*** End of File"]
"""

import re

from harness_tools.text.patch.model import FilePatch, Hunk, is_hunk_line, malformed, unmarked
from harness_tools.text.quoting import quoted

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_MOVE = "*** Move to:"
_FILE = re.compile(r"\*\*\* (Add|Delete|Update) File:(.*)")


def is_v4a_heading(line: str) -> bool:
    return line.strip() == _BEGIN or bool(_FILE.match(line))


def parse_v4a(lines: list[str], start: int) -> list[FilePatch]:
    ends = [index for index in range(start, len(lines)) if lines[index].strip() == _END]
    if not ends:
        raise malformed(len(lines) - 1, f"'{_END}' is missing. Was the patch cut short?")
    files, index, end = [], start, ends[-1]
    if any(_FILE.match(line) or line.startswith(("@@", "diff --git ")) for line in lines[end:]):
        raise malformed(end, f"more changes follow the last '{_END}'. Put that line at the end.")
    while index < end:
        if lines[index].strip() in ("", _BEGIN, _END):
            index += 1
            continue
        heading = _FILE.match(lines[index].strip())
        if not heading or not heading[2].strip():
            raise malformed(index, "expected '*** Add File: ', 'Update File: ' or 'Delete File: '.")
        stop = index + 1
        while stop < end and not (_FILE.match(lines[stop]) or lines[stop].rstrip() == _END):
            stop += 1
        files.append(_file(heading[1], heading[2].strip(), lines, index + 1, stop))
        index = stop
    return files


def _file(verb: str, path: str, lines: list[str], start: int, stop: int) -> FilePatch:
    if verb == "Update":
        target = path
        if start < stop and lines[start].startswith(_MOVE):
            target, start = lines[start].removeprefix(_MOVE).strip(), start + 1
        hunks = _hunks(lines, start, stop)
        if target == path and not hunks:
            raise malformed(start - 1, f"the update of {quoted(path)} has no hunk.")
        return FilePatch(path, target, hunks)
    for index in range(start, stop):
        if lines[index] and verb == "Delete":
            raise malformed(index, "nothing goes below '*** Delete File'.")
        if lines[index][:1] not in "+" and lines[index] != _END_OF_FILE:
            raise malformed(index, "each line of a new file must begin with '+'.")
    if verb == "Delete":
        return FilePatch(path, None)
    content = Hunk()
    content.extend([line for line in lines[start:stop] if line != _END_OF_FILE])
    return FilePatch(None, path, [content])


def _hunks(lines: list[str], start: int, stop: int) -> list[Hunk]:
    hunks = [Hunk()]
    body: list[str] = []
    for index in range(start, stop):
        line = lines[index]
        if is_hunk_line(line):
            body.append(line)
            continue
        hunks[-1].extend(body)
        body = []
        if line.rstrip() == _END_OF_FILE:
            hunks[-1].at_end = True
        elif not line.startswith("@@"):
            raise unmarked(index)
        if hunks[-1].lines:
            hunks.append(Hunk())
        if line.startswith("@@"):
            hunks[-1].add_heading(line)
    hunks[-1].extend(body)
    return [hunk for hunk in hunks if hunk.lines]
