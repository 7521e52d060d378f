"""fs_patch, against Codex's patch program for V4A and against git for unified diffs."""

import os
import random
import shutil
import subprocess
import time
from contextlib import suppress

import pytest

from harness_tools.errors import ToolError
from harness_tools.text.patch import apply_hunks, parse_patch
from tests.support.files import content, quick_agent, read_all, v4a
from tests.support.harnesses import from_npm
from tests.support.project import Project

CLASSES = "class A:\n  def f(s):\n    pass\nclass B:\n  def f(s):\n    pass\n"
ONLY_B = "class A:\n  def f(s):\n    pass\nclass B:\n  def f(s):\n    go\n"


def update(body):
    return v4a("*** Update File: f", body)


def diff(body):
    return f"--- a/f\n+++ b/f\n{body}\n"


APPLIED = [
    ("p\r\nq\r\n", update("@@\n p\n+r"), "p\r\nr\r\nq\r\n"),
    ("p\r\nq\nr\r\n", update(" p\n-q\n+Q\n r\n+s"), "p\r\nQ\nr\r\ns\r\n"),
    ("p\nq", update("-p\n+P"), "P\nq"),
    ("p\r\nq", update(" q\n+r"), "p\r\nq\r\nr"),
    ("p\nq\n", update("@@ p\n+n"), "p\nn\nq\n"),
    ("p\nq\n", update("@@\n+n"), "p\nq\nn\n"),
    ("", update("+n"), "n\n"),
    (CLASSES, update("@@ class B\n@@ def f\n-    pass\n+    go"), ONLY_B),
    (CLASSES, update("@@ class B:\n class B:\n   def f(s):\n-    pass\n+    go"), ONLY_B),
    (
        CLASSES,
        update("@@ class A\n@@ def f\n   def f(s):\n-    pass\n+    go"),
        CLASSES.replace("pass", "go", 1),
    ),
    ("p\nq\n", update("@@ -1,0 +2 @@\n+n"), "p\nn\nq\n"),
    ("p\np\np\n", update("@@ -2 +2 @@\n-p\n+q"), "p\nq\np\n"),
    ("p\nq\n", update("@@ ... @@\n-q"), "p\n"),
    ("p\nq\n", diff("@@ p\n+n"), "p\nn\nq\n"),
    ("p\nq\n", diff("@@ ... @@ p\n+n"), "p\nn\nq\n"),
    ("p\nq\n", diff("@@ near the end @@\n-q\n\nThat is all."), "p\n"),
    ("p\nq\n", diff("@@ -2 +1,0 @@\n-q\nThat is all."), "p\n"),
    ("p\nq\np\n", update("-p\n+n\n*** End of File"), "p\nq\nn\n"),
    ("p\n\nq\n", update(" p\n\n-q\n+r\n\n"), "p\n\nr\n"),
    ("p\nq\nr\n", update("@@\n q\n-r\n+R\n@@\n-p\n+P\n q"), "P\nq\nR\n"),
    ("p\nq\n", update("-p\n+P\n*** Update File: ./f\n-q\n+Q"), "P\nQ\n"),
    ("p\n", update("-p\n+P").replace("\n", "\r\n"), "P\n"),
    ("p\n", f"apply_patch <<'EOF'\n{update('-p')}\nEOF\n", ""),
    ("\ufeffk=1\n", update("+j=0\n k=1"), "\ufeffj=0\nk=1\n"),
    ("\ufeff\ufeffp\nq\n", update("-q"), "\ufeff\ufeffp\n"),
    ("p\r\n", v4a("*** Delete File: f", "*** Add File: f", "+q"), "q\r\n"),
    ("p\nq\n", diff("@@ -1,9 +1,7 @@\n p\n-q\n+r"), "p\nr\n"),
    ("p\nq\n", "diff --git a/f b/f\n" + diff("@@ -1 +1 @@\n-p\n+P\n-q\n+Q"), "P\nQ\n"),
    ("p\nq\n", f"Here:\n```diff\n{diff('@@ ... @@' + chr(10) + '-q')}```\nDone.", "p\n"),
    ("p\np\np\n", diff("@@ -2 +2 @@\n-p\n+q"), "p\nq\np\n"),
    ("p\nq\n", diff("@@ -1,0 +2 @@\n+n"), "p\nn\nq\n"),
    ("p\nq", diff("@@ -2 +2 @@\n-q\n+r"), "p\nr"),
    ("p\n", diff("@@ -1 +1 @@\n-p\n+p\n\\ No newline at end of file"), "p"),
    ("p\n", "--- f.orig\t2026-01-01\n+++ f\t2026-01-02\n@@ -1 +1 @@\n-p\n+q\n", "q\n"),
    ("p\n", "diff --git i/f w/f\n--- i/f\n+++ w/f\n@@ -1 +1 @@\n-p\n+q\n-- \n2.39.5\n", "q\n"),
]
REFUSED = [
    (CLASSES, update("-    pass\n+    go"), "ambiguous", "lines 3, 6"),
    (CLASSES, update("@@ def f\n-    pass\n+    go"), "ambiguous", "lines 3, 6"),
    (CLASSES, update("@@ def f\n   def f(s):\n-    pass"), "ambiguous", "lines 2, 5"),
    ("p\nq\n", diff("@@ near the top @@\n+n"), "no_match", "anchor 'near the top'"),
    ("p\n", diff("@@\n-p\n+a\nb\n  c"), "invalid", "Line 6 of the patch"),
    ("p\n", "--- /dev/null\n+++ b/g\n@@ -0,0 +1,3 @@\n+a\n\nb\n", "invalid", "Line 6 of the patch"),
    (CLASSES, update("@@ class C\n-    pass"), "no_match", "anchor 'class C'"),
    (CLASSES, update(" class A:\n-def f(s):\n+def g(s):"), "no_match", "2\t··def f(s):"),
    ("p \nq\np  \n", update("-p\n+r"), "ambiguous", "lines 1, 3"),
    ("p\nq\n", update("-p\n*** End of File"), "no_match", "at the end"),
    ("p\nq\np\n", diff("@@ -2 +2 @@\n-p\n+r"), "ambiguous", "lines 1, 3"),
    ("p\n", diff("@@ -9,0 +9 @@\n+r"), "no_match", "not there"),
    ("p\nq\n", update("@@\n-p\n-q\n@@\n-q\n+r"), "invalid", "overlaps"),
    ("p\nq\n", diff("@@ -1,2 +1,2 @@\n-p\nq\n+r"), "invalid", "Line 5 of the patch"),
    ("p\nq\n", update("-p\nq\n+r"), "invalid", "Line 4 of the patch"),
    ("p\n", "*** Begin Patch\n*** Update File: f\n-p\n+half a li", "invalid", "cut short"),
    ("p\n", update("*** Move to: d/"), "invalid", "d/ ends in '/'"),
    ("p\nq\n", f"{update('-p')}\n{diff('@@')}-q", "invalid", "more changes follow"),
    ("p\n", "--- /dev/null\n+++ b/g\nhello\n", "invalid", "must begin with '+'"),
    ("p\n", "Change p to q.", "invalid", "names no file"),
    ("p\n", "--- a/f\n+++ b/f\n-p\n+q\n", "invalid", "expected a hunk"),
    ("p\n", v4a("*** Add File: f", "+q"), "exists", "f exists"),
    ("p\n", v4a("*** Add File: g", "+q", "*** Update File: g", "*** Move to: f"), "exists", "f "),
    ("p\n", v4a("*** Add File: g", "+q", "*** Delete File: h"), "not_found", "h does not"),
    ("p\n", v4a("*** Add File: g", "+q", "*** Add File: g/h", "+q"), "exists", "not a folder"),
    ("p\nq\n", "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-p\n", "no_match", "holds more"),
    ("p\n", "diff --git a/f b/f\nBinary files a/f and b/f differ\n", "invalid", "binary"),
    (
        "p\n",
        "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+..\n"
        "--- /dev/null\n+++ b/l/x\n@@ -0,0 +1 @@\n+x\n",
        "invalid",
        "not links",
    ),
]


async def test_patches_that_apply(project):
    async with quick_agent(project.root) as agent:
        for before, patch, after in APPLIED:
            project.write({"f": before})
            await read_all(agent, "f")
            text = await agent.call("fs_patch", patch=patch)
            assert project.read("f") == after, (patch, text)
            assert "matched" not in text


async def test_patches_that_are_refused_change_nothing(project):
    async with quick_agent(project.root) as agent:
        for before, patch, code, says in REFUSED:
            project.write({"f": before})
            tree = project.tree()
            await read_all(agent, "f")
            assert says in await agent.fails(code, "fs_patch", patch=patch)
            assert project.tree() == tree


async def test_a_loosened_match_is_reported_and_leaves_context_alone(project):
    project.write({"f": "a  \nb\nit\u2019s\nc\nd\n"})
    async with quick_agent(project.root) as agent:
        await read_all(agent, "f")
        patch = diff("@@\n a\n-b\n+B\n@@\n it's\n-c\n+C\n@@ -40 +40 @@\n-d\n+D")
        assert (await agent.ok("fs_patch", patch=patch)).split("\n")[1:] == [
            "Hunk 1 of f matched at line 1, ignoring trailing whitespace.",
            "Hunk 2 of f matched at line 3, ignoring Unicode forms of letters and punctuation.",
            "Hunk 3 of f matched at line 5, not at line 40.",
        ]
    assert project.read("f") == "a  \nB\nit\u2019s\nC\nD\n"


async def test_lines_are_counted_as_by_git_where_the_final_newline_changes(project):
    project.write({"f": "p\n"})
    async with quick_agent(project.root) as agent:
        await read_all(agent, "f")
        patch = update("-p\n+q\n\\ No newline at end of file")
        assert await agent.ok("fs_patch", patch=patch) == "Changed f (+1 -1 at line 1)"


async def test_all_that_git_writes_about_files(project):
    long = "".join(f"line {n}\n" for n in range(30))
    odd = 'año "x"\t.txt'
    files = {"old name": long, "mode": "m\n", "gone": "g\n", odd: "a\n", "a/b": "-- x\n"}
    project.commit(files | {"pure": "pure\n", "source": long.upper(), "void": ""})
    for old, new in {"old name": "dir/new name", "pure": "é pure"}.items():
        os.renames(project.root / old, project.root / new)
    (project.root / "gone").unlink()
    (project.root / "mode").chmod(0o755)
    project.write({"dir/new name": long + "more", odd: "b\n", "a/b": "++ y\n", "run": "#!\n"})
    project.write(
        {"copy": long.upper() + "copy\n", "source": "top\n" + long.upper(), "an empty": ""}
    )
    (project.root / "run").chmod(0o755)
    project.commit({})
    expected, patch = project.tree(), project.git("format-patch", "-1", "-C", "--stdout")
    assert all(word in patch for word in ("copy from", "rename from", "new mode", '"a/a\\303'))
    project.git("reset", "--hard", "HEAD~")
    async with quick_agent(project.root) as agent:
        await read_all(agent, *files, "source")
        await agent.ok("fs_patch", patch=patch)
    assert project.tree() == expected


def random_pair(chance, words, ends):
    def lines(number):
        return [chance.choice(words) + chance.choice(ends) for _ in range(number)]

    first = lines(chance.randrange(25))
    second = list(first)
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(second))
        second[at : at + chance.randrange(3)] = lines(chance.randrange(3))
    return ["".join(x).removesuffix(chance.choice(["", "", "\n", "\r\n"])) for x in (first, second)]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_gits_diff_of_random_files_gives_the_second_byte_for_byte(project, codec):
    chance = random.Random(codec)
    words = ["a", "b", "", " ", "café au lait", "\tx", "-- x", "++ y", "@@ -1 +1 @@", "\\ z", "\f"]
    # With no accent in it, nothing would say that a file is not UTF-8.
    head = "é\n" * (codec == "cp1252")
    pairs = {
        f"f{n}": [head + text for text in random_pair(chance, words, ends)]
        for n, ends in enumerate([["\n"], ["\r\n"], ["\n", "\r\n"]] * 25)
    }
    # Git diffs UTF-16 as it stores it, which is in UTF-8.
    stored, shown = {"utf-16": ("utf-8", "utf-8"), "utf-8-sig": (codec, "utf-8")}.get(
        codec, (codec, codec)
    )
    project.commit({name: first.encode(stored) for name, (first, _) in pairs.items()})
    project.write({name: second.encode(stored) for name, (_, second) in pairs.items()})
    patch = os.fsencode(project.git("diff")).decode(shown)
    project.write({name: first.encode(codec) for name, (first, _) in pairs.items()})
    async with quick_agent(project.root) as agent:
        await read_all(agent, *pairs)
        await agent.ok("fs_patch", patch=patch)
    for name, (first, second) in pairs.items():
        assert content(project, name) == second.encode(codec), first


async def test_v4a_gives_what_codex_gives(project):
    codex = from_npm("@openai/codex-*/vendor/*/*/codex")
    chance, sections = random.Random(1), []
    for n in range(40):
        lines = [f"{' ' * chance.randrange(3)}line {row};" for row in range(40)]
        project.write({f"f{n}": "".join(line + "\n" for line in lines)})
        sections += [f"*** Update File: f{n}", *[f"*** Move to: d/g{n}"] * (n % 4 == 0)]
        for at in sorted(chance.sample(range(2, 30, 7), chance.randint(1, 3))):
            stop = at + 1 + chance.randrange(3)
            sections += [chance.choice(["@@", f"@@ {lines[at - 2].strip()}"]), f" {lines[at]}"]
            sections += [f"-{line}" for line in lines[at + 1 : stop]]
            sections += [f"+new {k}" for k in range(chance.randint(1, 3))]
        sections += chance.choice([[], ["@@", "+end"], ["@@", f"-{lines[-1]}", "*** End of File"]])
    project.write({"gone": "x\n"})
    patch = v4a(*sections, "*** Delete File: gone", "*** Add File: e/new", "+a", "+", "+b")
    theirs = Project(project.root.with_name("theirs"))
    shutil.copytree(project.root, theirs.root, dirs_exist_ok=True)
    subprocess.run([codex, "--codex-run-as-apply-patch", patch], cwd=theirs.root, check=True)
    async with quick_agent(project.root) as agent:
        await read_all(agent, *(f"f{n}" for n in range(40)))
        await agent.ok("fs_patch", patch=patch)
    assert project.tree() == theirs.tree()


def test_mutated_patches_raise_only_our_error():
    chance = random.Random(1)
    samples = [(case[0], case[1]) for case in APPLIED + REFUSED]
    samples += [("", 'diff --git "a/\\303" "b/x"\nrename from "\\303\\t"\nrename to x\n')]
    pieces = ["\n", "\r", "\\", '"', "@@", " ", "-", "+", "9" * 5_000, "\0", "\ud800", "é", "*** "]
    parsed = 0
    for _ in range(10_000):
        text, patch = chance.choice(samples)
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randint(0, len(patch)), chance.choice(samples)[1]
            insert = chance.choice([*pieces, "", other[chance.randrange(len(other)) :]])
            patch = patch[:at] + insert + patch[at + chance.randrange(4) :]
        with suppress(ToolError):
            for file in parse_patch(patch):
                parsed += 1
                apply_hunks("f", text, file.hunks, may_show=bool)
    assert parsed > 2_000


def test_a_long_hunk_in_a_repetitive_file_is_found_in_linear_time():
    almost = ("x\n" * 9_999 + "y\n") * 20
    (file,) = parse_patch(update(" x\n" * 10_000 + "+z"))
    began = time.process_time()
    text, _ = apply_hunks("f", almost + "x\n" * 10_000, file.hunks, may_show=bool)
    assert text == almost + "x\n" * 10_000 + "z\n"
    assert time.process_time() - began < 3
