"""git_commit with the real hook managers, in a checkout that holds other work as well."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.approvals import Approver
from tests.support.commands import BOTH_MODES, needs_sandbox
from tests.support.commits import committed, confined
from tests.support.harnesses import MODULES, from_npm
from tests.support.repositories import sibling

pytestmark = pytest.mark.usefixtures("identity")

UPPER = """#!/bin/sh
for file; do
    grep -q bad "$file" && echo "$file is bad" && exit 1
    grep -q crash "$file" && : > "$file" && echo half > partly && kill -KILL 0
    text=$(tr a-z A-Z < "$file") && echo "$text" > "$file"
done
"""


def run(project, *argv):
    subprocess.run(argv, cwd=project.root, check=True, capture_output=True)


def with_npm(project):
    # Their folder has to be on PATH for the sandbox to show it, should it be under /tmp.
    os.environ["PATH"] += f"{os.pathsep}{MODULES.resolve() / '.bin'}"  # undone by `home`
    (project.root / "node_modules").symlink_to(MODULES.resolve())


def husky(project):
    settings = json.dumps({"lint-staged": {"*.txt": "./upper"}})
    project.commit({"package.json": settings, ".husky/pre-commit": "npx lint-staged\n"})
    from_npm("lint-staged")
    with_npm(project)
    run(project, "node", from_npm("husky/bin.js"))


def lefthook(project):
    job = {"glob": "*.txt", "run": "./upper {staged_files}", "stage_fixed": True}
    project.commit({"lefthook.yml": json.dumps({"pre-commit": {"commands": {"upper": job}}})})
    with_npm(project)
    run(project, from_npm("lefthook-*/bin/lefthook").resolve(), "install")


def pre_commit(project, source=None):
    local = {"id": "upper", "name": "upper", "entry": "./upper", "language": "system"}
    source = source or {"repo": "local", "hooks": [local | {"files": r"\.txt$"}]}
    project.commit({".pre-commit-config.yaml": json.dumps({"repos": [source]})})
    run(project, sys.executable, "-m", "pre_commit", "install")


@pytest.fixture
def busy(project):
    """A function that sets up a hook manager, and then leaves work of every kind uncommitted."""

    def set_up(manager):
        project.write({"upper": UPPER, ".gitignore": "node_modules\n"})
        (project.root / "upper").chmod(0o755)
        files = ["a.txt", "partly", "unstaged", "deleted", ".vscode/settings.json"]
        project.commit(dict.fromkeys(files, "1\n") | {".npmrc": "fund=false\n"})
        project.write({"unstaged": "stashed\n"})
        project.git("stash")
        manager(project)
        project.write({"partly": "staged\n"})
        project.git("add", "partly")
        project.write(dict.fromkeys([*files[1:], "new/file"], "mine\n"))
        (project.root / "deleted").unlink()
        return other_work(project)

    return set_up


def other_work(project):
    files = {path: its for path, its in project.tree().items() if path != "a.txt"}
    return files, project.git("show", ":partly"), project.git("stash", "list", "--format=%H")


@pytest.mark.parametrize("mode", BOTH_MODES)
@pytest.mark.parametrize("manager", [husky, lefthook])
async def test_a_fix_is_committed_after_one_question(project, busy, manager, mode):
    before = busy(manager)
    project.write({"a.txt": "two\n"})
    policy = confined(project, mode=mode)
    async with project.agent(policy, approver=(approver := Approver())) as agent:
        text = await agent.ok("git_commit", message="Two", paths=["a.txt"])
    assert text.endswith("@@ -1 +1 @@\n-two\n+TWO\n[Changed while it ran: a.txt.]")
    assert len(approver.requests) == 1
    assert committed(project) == ["M", "a.txt"]
    assert project.git("show", "HEAD:a.txt") == project.git("show", ":a.txt") == "TWO\n"
    assert other_work(project) == before
    project.harness("undo")
    assert project.read("a.txt") == "two\n"
    assert other_work(project) == before


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_pre_commit_fixes_and_fails_and_the_result_says_what_to_do(project, busy, mode):
    before = busy(pre_commit)
    project.write({"a.txt": "two\n"})
    async with project.agent(confined(project, mode=mode), approver=Approver()) as agent:
        text = await agent.fails("failed", "git_commit", message="Two", paths=["a.txt"])
        assert "Stashing unstaged files" in text
        assert "[Changed while it ran: a.txt.]" in text
        assert "repeat the call" in text
        assert text.endswith("-two\n+TWO")
        await agent.ok("git_commit", message="Two", paths=["a.txt"])
    assert committed(project) == ["M", "a.txt"]
    assert project.git("show", "HEAD:a.txt") == "TWO\n"
    assert other_work(project) == before


@pytest.mark.parametrize("manager", [husky, lefthook])
@needs_sandbox
async def test_a_fix_is_committed_in_a_linked_worktree(project, busy, manager):
    busy(manager)
    linked = sibling(project, "linked")
    project.git("worktree", "add", str(linked.root))
    with_npm(linked)
    if manager is husky:  # its folder of hooks is in each checkout
        run(linked, "node", from_npm("husky/bin.js"))
    linked.write({"a.txt": "two\n", "unstaged": "mine\n"})
    async with linked.agent(confined(linked), approver=Approver()) as agent:
        await agent.ok("git_commit", message="Two", paths=["a.txt"])
    assert linked.git("show", "HEAD:a.txt") == "TWO\n"
    assert linked.git("status", "--short") == " M unstaged\n"


@pytest.mark.parametrize("content", ["bad\n", "crash\n"])
@pytest.mark.parametrize("manager", [husky, lefthook, pre_commit])
@needs_sandbox
async def test_a_hook_that_fails_or_is_killed_loses_nothing(project, busy, manager, content):
    busy(manager)
    if manager is not pre_commit:  # only that one takes `partly` out of the way, with git
        project.write({"upper": UPPER.replace("echo half > partly", "true")})
    before = other_work(project)
    project.write({"a.txt": content})
    paths = ["a.txt", ".vscode", "upper"]  # lint-staged's own way back fails on a read-only file
    async with project.agent(confined(project), approver=Approver()) as agent:
        text = await agent.fails("failed", "git_commit", message="Two", paths=paths)
    assert content != "bad\n" or "a.txt is bad" in text
    assert "repeat the call, which" not in text
    assert project.read("a.txt") == content
    assert other_work(project) == before


@needs_sandbox
async def test_pre_commit_uses_what_the_user_has_installed_and_says_if_nothing_is(project, home):
    source = sibling(project, "hooks")
    source.write({"upper": UPPER})
    (source.root / "upper").chmod(0o755)
    declared = {"id": "upper", "name": "upper", "entry": "upper", "language": "script"}
    source.commit({".pre-commit-hooks.yaml": json.dumps([declared])})
    url, revision = "https://hooks.example.invalid/upper", source.git("rev-parse", "HEAD").strip()
    pre_commit(project, {"repo": url, "rev": revision, "hooks": [{"id": "upper"}]})
    project.write({"a.txt": "ONE\n"})

    def cache():
        return {p: p.is_file() and p.read_bytes() for p in (home / ".cache").rglob("*")}

    async with project.agent(confined(project), approver=Approver()) as agent:
        text = await agent.fails("failed", "git_commit", message="One", paths=["a.txt"])
        assert "[The sandbox gives hooks no network.]" in text
        assert "`pre-commit install-hooks`" in text
        assert "network = true" not in text
        project.git("config", "--global", f"url.{source.root}.insteadOf", url)
        run(project, sys.executable, "-m", "pre_commit", "install-hooks")
        project.git("config", "--global", "--remove-section", f"url.{source.root}")
        before = cache()
        await agent.ok("git_commit", message="One", paths=["a.txt"])
    assert committed(project) == ["A", "a.txt"]
    assert cache() == before
