"""Runs in a worktree or a clone, which leave the user's checkout alone."""

from pathlib import Path

import pytest

from harness_bridge.testing import Say
from tests.support import calc
from tests.support.calc import BUGGY, FIX, FIXED, READ
from tests.support.commands import needs_sandbox
from tests.support.harnesses import events_of

RUN = ["run", "claude", "Fix it.", "--policy", "coding"]


@needs_sandbox
def test_a_worktree_run_has_its_own_branch(buggy, claude):
    buggy.commit({".gitignore": ".venv/\n"})
    buggy.write(
        {
            ".venv/pyvenv.cfg": "",
            "draft.txt": "mine",
            ".git/hooks/post-checkout": "#!/bin/sh\nexit 1",
        }
    )
    (buggy.root / ".git/hooks/post-checkout").chmod(0o755)
    before = buggy.tree()
    claude.extend([READ, FIX])
    start, *_, diff, end = events_of(buggy.harness(*RUN, "--worktree", "--check", "--json"))

    worktree = Path(start["root"])
    assert (buggy.tree(), buggy.git("branch", "--show-current")) == (before, "main\n")
    assert buggy.git("branch", "--show-current", cwd=worktree) == f"harness/{worktree.name}\n"
    assert (worktree / "calc.py").read_text() == FIXED
    assert "+    return a + b" in diff["diff"]
    assert end["changed_files"] == ["calc.py"]
    assert diff["branch"] == f"harness/{worktree.name}"
    assert "with its own copy of .venv." in start["notices"][-2]
    assert "uncommitted changes are not in the worktree" in start["notices"][-1]

    claude.extend([calc.edit("a + b", "b + a")])
    buggy.harness("run", "claude", "Swap them.", "--resume", start["run"])
    assert "b + a" in (worktree / "calc.py").read_text()
    assert buggy.tree() == before


def test_a_root_that_is_a_subfolder(project, claude):
    project.commit({f"lib/{name}": text for name, text in calc.FILES.items()})
    claude.extend([READ, FIX])
    start, *_ = events_of(project.harness(*RUN, "--worktree", "--root", "lib", "--json"))
    assert start["root"].endswith("/lib")
    assert (Path(start["root"]) / "calc.py").read_text() == FIXED


@pytest.mark.parametrize("folder", [".", "my lib"])
def test_the_printed_commands_apply_and_discard_a_worktree(project, claude, folder):
    project.commit({f"{folder}/{name}": text for name, text in calc.FILES.items()})
    claude.extend([READ, FIX])
    lines = project.harness(*RUN, "--worktree", cwd=project.root / folder).stdout.splitlines()
    for label in ("Apply ", "Discard "):
        (line,) = [line for line in lines if line.startswith(label)]
        project.harness(*line.split()[2:], cwd=project.root / folder)
    assert project.read(f"{folder}/calc.py") == FIXED
    assert project.git("branch") == "* main\n"


def test_a_worktree_needs_a_commit(project):
    assert "needs a git repository" in project.harness(*RUN, "--worktree", exits=2).stderr


def test_a_clone_returns_a_diff_and_pushes_nothing(buggy, claude, home):
    refs = buggy.git("for-each-ref")
    claude.extend([READ, FIX, Say("Fixed.")])
    done = buggy.harness(*RUN, "--repo", buggy.root.as_uri(), cwd=home)
    assert "Fixed." in done.stderr
    assert (buggy.read("calc.py"), buggy.git("for-each-ref")) == (BUGGY, refs)
    buggy.git("apply", input=done.stdout.encode())
    assert buggy.read("calc.py") == FIXED


def test_a_clone_for_a_run_that_never_starts_is_removed(buggy, home):
    buggy.harness("run", "claude", "Fix it.", "--policy", "no-such", "--repo", buggy.root, exits=2)
    assert list(home.rglob("calc.py")) == []


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@127.0.0.1/a.git",
        "https://hunter2@127.0.0.1/a.git",
        "https://127.0.0.1/a.git?private_token=hunter2",
        "ssh://me:hunter2@127.0.0.1/a.git",
    ],
)
def test_a_url_with_credentials_is_refused_and_not_repeated(project, url):
    said = project.harness(*RUN, "--repo", url, exits=2).stderr
    assert "holds credentials" in said
    assert "hunter2" not in said


def test_a_url_is_never_an_option_or_a_command(project):
    for url in ("--upload-pack=touch ran", "ext::touch ran"):
        assert "cannot be cloned" in project.harness(*RUN, f"--repo={url}", exits=2).stderr
    assert list(project.root.parent.rglob("ran")) == []
