"""git_commit goes on with a rebase that the user began."""

import os

import pytest
from git import Repo

from harness_bridge import Answer
from tests.support.approvals import Approver, Person
from tests.support.branches import LINES, branch, change, everything, files, fork, history, status
from tests.support.commits import ALLOWING
from tests.support.repositories import Tripwire

pytestmark = pytest.mark.usefixtures("identity")


@pytest.fixture
def agent(project):
    return project.agent(project.policy(ALLOWING))


def stopped(project, *later, options=(), theirs=None, **run):
    """`main` is being rebased onto `side`, and its first commit conflicts in `a`."""
    base = {"a": "base\n", "b": "base\n", "long": LINES}
    fork(project, {"a": "side\n", "b": "side\n"} | (theirs or {}), {"a": "main\n"}, base)
    for number, written in enumerate(later, 2):
        change(project, written, f"Step {number}\n\nIts body.")
    project.git("rebase", *options, "side", check=False, **run)
    assert status(project) == ["UU a"]
    project.write({"a": "resolved\n"})


async def test_one_approval_finishes_it(project):
    stopped(project, {"c": "2\n"}, {"c": "3\n", "long": None})
    person = Approver()
    async with project.agent(approver=person) as agent:
        assert "The rebase is finished" in await agent.ok("git_commit", paths=["a"])
    assert (branch(project), status(project)) == ("main", [])
    assert history(project) == ["Step 3", "Step 2", "Ours", "Theirs", "Base"]
    assert files(project) == {"a": "resolved\n", "b": "side\n", "c": "3\n"}
    with Repo(project.root) as repo:
        made = repo.head.commit
        assert (made.author.name, made.committer.name) == ("test", "user")
        assert made.message == "Step 3\n\nIts body.\n"
    assert not [name for name in os.listdir(project.root / ".git") if "rebase" in name.lower()]
    (request,) = person.requests
    assert "+resolved" in request.preview
    assert " Step 3" in request.preview


@pytest.mark.parametrize("finisher", ["the tool", "git"])
async def test_it_stops_at_the_next_conflict(project, agent, finisher):
    stopped(project, {"c": "2\n"}, {"b": "main\n"}, {"d": "4\n"})
    async with agent as agent:
        assert "Conflicts:\n  both modified: b\n" in await agent.ok("git_commit", paths=["a"])
        assert status(project) == ["UU b"]
        await agent.fails("invalid", "git_commit", paths=["b"])
        project.write({"b": "resolved\n"})
        if finisher == "git":
            project.git("add", "b")
            project.git("-c", "core.editor=true", "rebase", "--continue")
        else:
            await agent.ok("git_commit", paths=["b"])
    assert history(project, "main") == ["Step 4", "Step 3", "Step 2", "Ours", "Theirs", "Base"]
    assert (branch(project), status(project)) == ("main", [])
    assert project.git("log", "--format=%an") == "test\n" * 6


async def test_what_has_become_empty_is_dropped(project, agent):
    stopped(project, {"b": "side\n"}, {"c": "3\n"})
    project.write({"a": "side\n"})
    async with agent as agent:
        await agent.ok("git_commit", paths=["a"])
    assert history(project, "main") == ["Step 3", "Theirs", "Base"]


@pytest.mark.parametrize("path", ["vendor/lib.py", ".env", ".husky/pre-commit"])
async def test_a_later_step_is_decided_before_the_commit(project, path):
    stopped(project, {path: "planted\n"})
    before, person = everything(project), Person(Answer.deny("No."))
    policy = project.policy(f'{ALLOWING}[[deny]]\ncategory = "write"\npaths = ["vendor/**"]\n')
    async with project.agent(policy, approver=person) as agent:
        await agent.fails("denied", "git_commit", paths=["a"])
    assert everything(project) == before
    shown = ["+planted" in request.preview for request in person.requests]
    assert shown == ([True] if "husky" in path else [])


async def test_a_step_that_a_rename_leads_to_a_denied_path_is_not_made(project):
    stopped(project, {"long": LINES + "more\n"}, theirs={"long": None, "vendor/long": LINES})
    policy = project.policy(f'{ALLOWING}[[deny]]\ncategory = "write"\npaths = ["vendor/**"]\n')
    async with project.agent(policy) as agent:
        assert "Denied: write vendor/long" in await agent.ok("git_commit", paths=["a"])
    assert (project.read("vendor/long"), history(project)[0]) == (LINES, "Ours")


async def test_it_goes_on_once_nothing_is_in_the_way(project, agent):
    stopped(project, {"c": "2\n"})
    project.write({"c": "mine\n"})
    async with agent as agent:
        assert "c is not tracked" in await agent.ok("git_commit", paths=["a"])
        await agent.ok("fs_move", source="c", destination="mine")
        await agent.ok("git_commit")
    assert history(project, "main") == ["Step 2", "Ours", "Theirs", "Base"]


async def test_an_exec_line_is_neither_run_nor_skipped(project, agent, home):
    tripwire = Tripwire(home)
    editor = {"GIT_SEQUENCE_EDITOR": f"sed -i '2a exec {tripwire}'"}
    stopped(project, {"c": "2\n"}, {"d": "3\n"}, options=["-i"], env=os.environ | editor)
    async with agent as agent:
        assert "Its next step is `exec`" in await agent.ok("git_commit", paths=["a"])
        assert "Its next step is `exec`" in await agent.ok("git_commit")
    assert (history(project)[0], tripwire.runs) == ("Step 2", "")
    assert tripwire.is_run_by(project, "rebase", "--continue")
