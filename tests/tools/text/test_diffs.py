"""The line matcher, and the two kinds of diff that are built on it."""

import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_tools.text.alignment import opcodes
from harness_tools.text.changes import Change, Entry
from harness_tools.text.diffs import git_patch, readable_diff


def file(data, mode=0o644):
    return Entry("file", data, mode)


def link(target):
    return Entry("link", target, 0o777)


def lines_changed(a, b):
    """Checks that the opcodes cover both sides, and counts the lines that they do not match."""
    i = j = changed = 0
    for tag, i1, i2, j1, j2 in opcodes(a, b):
        assert (i1, j1) == (i, j)
        assert (i2 > i1, j2 > j1) == (tag != "insert", tag != "delete")
        if tag == "equal":
            assert a[i1:i2] == b[j1:j2]
        else:
            changed += i2 - i1 + j2 - j1
        i, j = i2, j2
    assert (i, j) == (len(a), len(b))
    return changed


@given(*[st.lists(st.sampled_from([b"a", b"b", b"c", b"d", b"e", b"f"]), max_size=30)] * 2)
def test_opcodes_turn_one_side_into_the_other(a, b):
    assert (lines_changed(a, b) == 0) == (a == b)


class Line(bytes):
    """Counts comparisons, which measure work more steadily than a clock does."""

    compared = 0
    __hash__ = bytes.__hash__

    def __eq__(self, other):
        Line.compared += 1
        return bytes.__eq__(self, other)


def large_pairs(size):
    chance = random.Random(1)
    unique = [b"%d" % n for n in range(size)]
    cycle = [b"%d" % (n % 3) for n in range(size)]
    return {
        "one edit": (unique, [*unique[:500], b"x", *unique[501:]], 2),
        "rewritten": (unique, [line + b"x" for line in unique], 2 * size),
        "reversed": (unique, unique[::-1], 2 * size - 2),
        "repeated": (cycle, [b"1", *cycle[:700], *cycle[701:], b"1"], 3),
        "noise": (chance.choices([b"a", b"b"], k=size), chance.choices([b"a", b"b"], k=size), None),
    }


@pytest.mark.parametrize("shape", large_pairs(1_000))
def test_no_shape_of_file_takes_quadratic_work(shape):
    a, b, expected = large_pairs(100_000)[shape]
    Line.compared = 0
    changed = lines_changed(list(map(Line, a)), list(map(Line, b)))
    assert Line.compared < 40 * len(a)
    assert changed == expected or expected is None


def test_git_applies_our_patch_and_reverses_it(project):
    many = b"".join(b"%d\n" % n for n in range(40))
    changes = [
        Change("many", file(many), file(many.replace(b"\n3", b"\nx").replace(b"12", b""))),
        Change("no newline", file(b"p\nq"), file(b"P\nq\r\nr\rs")),
        Change("mode", file(b"x\n"), file(b"x\n", 0o755)),
        Change("binary", file(b"\0\1"), file(random.Random(1).randbytes(999) + b"\0")),
        Change("utf16", None, file("hi\n".encode("utf-16"))),
        Change("new empty", None, file(b"")),
        Change("old empty", file(b""), None),
        Change("emptied", file(b"x\n"), file(b"")),
        Change('año "q"\t\\\n.txt', file(b"caf\xe9\n"), file(b"th\xe9\n")),
        Change(os.fsdecode(b"caf\xe9"), None, file(b"x\n", 0o755)),
        Change("link", link(b"many"), link(b"mode")),
        Change("retyped", file(b"x\n"), link(b"many")),
    ]

    def on_disk(path):
        if path.is_symlink():
            return link(os.fsencode(os.readlink(path)))
        if not path.exists():
            return None
        return file(path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644)

    project.write({c.path: c.before.data for c in changes if c.before and c.before.kind == "file"})
    (project.root / "link").symlink_to("many")
    project.git("init")
    project.git("apply", input=git_patch(changes))
    assert [on_disk(project.root / c.path) for c in changes] == [c.after for c in changes]
    project.git("apply", input=git_patch(change.reversed() for change in changes))
    assert [on_disk(project.root / c.path) for c in changes] == [c.before for c in changes]


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (file(b"p\n"), file(b"p\r\n"), "-p\n+p␍\n"),
        (file(b"p\r\nq\r\n"), file(b"p\r\nr\r\n"), " p\n-q\n+r\n"),
        (file(b"p\n"), file(b"p"), "+p\n\\ No newline at end of file\n"),
        (file(b"p\n"), file(b"p\n", 0o755), "\\ mode 644 becomes mode 755\n"),
        (None, file(b"p\n", 0o755), "\\ mode 755\n"),
        (None, file(b""), "+++ b/f\n\\ empty\n"),
        (file(b""), None, "+++ /dev/null\n\\ empty\n"),
        (file(b"p\n"), file(b"\xef\xbb\xbfp\n"), "\\ UTF-8 becomes UTF-8 with BOM\n"),
        (file("p\n".encode("utf-16")), file("é\n".encode("utf-16")), "-p\n+é\n"),
        (file(b"caf\xe9\n"), file(b"caf\xe8\n"), "-café\n+cafè\n"),
        (file(b"\0\1"), file(b"\0\2\3"), "becomes binary (3 bytes, SHA-256 "),
        (None, file(b"echo one\n#\0\necho two\n"), "+echo one\n+#␀\n+echo two\n"),
        (None, file("a\x1b[2K\u202eb\n".encode()), "+a␛[2K<U+202E>b\n"),
        (None, file("é\u3164\xa0\u200d漢\n".encode()), "+é<U+3164><U+00A0><U+200D>漢\n"),
        (file(b"p\n"), link(b"p"), "\\ file becomes link\n"),
        (None, Entry("folder", b"", 0o755), "new folder f/\n"),
    ],
)
def test_a_readable_diff_hides_no_part_of_a_change(before, after, shown):
    assert shown in readable_diff([Change("f", before, after)])


def test_a_readable_diff_shows_a_move_as_one():
    changes = [Change("new", None, file(b"x\n")), Change("old", file(b"x\n"), None)]
    assert readable_diff(changes) == "rename from old\nrename to new\n"
