"""Whatever the file tools do, undo takes it back, and the diff tells it."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_bridge.undo.merge import revert
from harness_tools.text.changes import Entry
from tests.support.commands import BOTH_MODES
from tests.support.quick import QuickProject
from tests.support.undo_game import UndoGame

paths = st.sampled_from(["a", "run.sh", "d", "d/b", "d/e", "d/e/año", "link", "empty", "n", "n/x"])
texts = st.sampled_from(["", "one\n", "one\ntwo", "two\r\none\r\n"])


def call(tool, **arguments):
    return st.tuples(st.just(tool), st.fixed_dictionaries(arguments))


calls = st.one_of(
    call("fs_write", path=paths, content=texts, overwrite=st.just(True)),
    call("fs_edit", edits=paths.map(lambda path: [{"path": path, "old": "one", "new": "one 1"}])),
    call("fs_move", source=paths, destination=paths),
    call("fs_delete", path=paths, recursive=st.just(True)),
    call("fs_mkdir", path=paths),
    call(
        "fs_patch",
        patch=paths.map("*** Begin Patch\n*** Add File: {}\n+one\n*** End Patch".format),
    ),
)


def as_git_sees(tree):
    return {
        path: (mode & 0o170100, held) for path, (mode, held) in tree.items() if held is not False
    }


@settings(max_examples=15)
@given(st.lists(calls, min_size=10, max_size=25))
async def test_any_calls_undone_restore_the_tree(home, sequence):
    project = QuickProject(Path(tempfile.mkdtemp(dir=home.parent)) / "project")
    project.write({"a": b"one\r\n\xe9", "run.sh": "one\n", "d/b": b"\0one", "d/e/año": "one\n"})
    (project.root / "empty").mkdir(mode=0o700)
    os.chmod(project.root / "run.sh", 0o750)
    os.symlink("d/b", project.root / "link")
    before = project.tree()
    async with project.agent(project.policy("extends = 'coding'\nsandbox.mode = 'off'")) as agent:
        await agent.ok("fs_write", path="always", content="")
        for tool, arguments in sequence:
            if tool in ("fs_write", "fs_edit"):
                await agent.call("fs_read", path=arguments.get("edits", [arguments])[0]["path"])
            text = await agent.call(tool, **arguments)
            assert "unexpectedly" not in text
            assert "There is no tool" not in text
    after, patch = project.tree(), project.harness("diff").stdout_bytes
    project.harness("undo")
    assert project.tree() == before
    project.harness("redo")
    assert project.tree() == after
    project.harness("undo")
    project.git("apply", input=patch)
    assert as_git_sees(project.tree()) == as_git_sees(after)


@given(st.lists(st.tuples(st.sampled_from(["run", "user", None]), st.integers(0, 2)), max_size=12))
def test_changes_to_different_lines_never_conflict(edits):
    def version(*authors):
        lines = []
        for number, (author, count) in enumerate(edits):
            edited = [f"{author} {number}.{index}\n" for index in range(count)]
            lines += [*(edited if author in authors else [f"old {number}\n"]), f"kept {number}\n"]
        return Entry("file", "".join(lines).encode(), 0o644)

    assert revert(version("run", "user"), version(), version("run")) == version("user")


@pytest.mark.parametrize("mode", BOTH_MODES)
def test_undo_never_leaves_less_than_there_was(project, mode):
    seen = UndoGame(project, seed=len(mode), mode=mode).play(70)
    assert all(seen[kind] for kind in ("command", "tool", "type", "kill", "complete", "partial"))
