"""Listing, finding and searching beyond the root."""

import json

import pytest

from harness_bridge import Answer
from tests.support.approvals import Approver, Person
from tests.support.project import Project

pytestmark = pytest.mark.anyio

CALLS = {"fs_list": {}, "fs_find": {"glob": "*.py"}, "fs_search": {"pattern": "total"}}
OPEN = "extends = 'coding'\ndefaults.outside = 'allow'\n"


@pytest.fixture
def library(home):
    """A package in an environment that ignores all its files, as `venv` and `uv` make them."""
    Project(home).write({"env/.gitignore": "*", "diary/a.py": "total private"})
    packages = Project(home / "env/lib/python3.11/site-packages")
    packages.write({"shop/cart.py": "total\n", "shop/pay/card.py": "a\ntotal", "b/b.py": "total"})
    return Project(packages.root / "shop")


async def test_one_approval_serves_every_tool(project, library):
    at = str(library.root)
    async with project.agent(approver=(person := Person(Answer.allow("run")))) as agent:
        assert await agent.ok("fs_search", pattern="total", path=f"{at}/pay", before=1) == (
            f"{at}/pay/card.py-1-a\n{at}/pay/card.py:2:total"
        )
        assert await agent.ok("fs_find", glob="pay/*.py", path=at) == f"{at}/pay/card.py"
        assert await agent.ok("fs_list", path=at, depth=2) == (
            f"{at}/cart.py (6 bytes)\n{at}/pay/\n{at}/pay/card.py (7 bytes)"
        )
        one = f"{at}/cart.py"
        assert await agent.ok("fs_search", pattern="total", path=one) == f"{one}:1:total"
        assert await agent.ok("fs_search", pattern="absent", path=at) == "No matches."
        assert await agent.ok("fs_read", path=one) == "1\ttotal"
        await agent.fails("not_found", "fs_list", path=f"{at}/absent")
        (request,) = person.requests
        await agent.fails("outside_root", "fs_list", path=f"{at}/../b")
    assert (request.summary, request.remembers) == (
        f"look through {at}/pay, outside the workspace",
        (f"outside {at}/",),
    )


@pytest.mark.parametrize("answer", ["once", "run"])
async def test_a_yes_shows_no_secret_no_link_and_nothing_that_a_rule_singles_out(
    project, library, home, answer
):
    library.write(dict.fromkeys([".env", "a.sql", "a.csv", ".git/a.py"], "total"))
    (library.root / "more").symlink_to(home / "diary")
    policy = project.policy(
        "extends = 'coding'\n[[deny]]\ncategory = 'read'\npaths = ['**/*.sql']\n"
        "[[ask]]\ncategory = 'read'\npaths = ['**/*.csv']\n"
    )
    at = str(library.root)
    async with project.agent(policy, approver=Person(*[Answer.allow(answer)] * 4)) as agent:
        files = f"{at}/cart.py\n{at}/pay/card.py\n[3 paths left out: the policy hides them.]"
        assert await agent.ok("fs_search", pattern="total", path=at, mode="paths") == files
        assert await agent.ok("fs_find", glob="**", path=at) == files
        assert await agent.ok("fs_find", glob="more/*", path=at) == "No files match."
        assert await agent.ok("fs_list", path=at) == (
            f"{at}/cart.py (6 bytes)\n{at}/pay/\n[4 paths left out: the policy hides them.]"
        )


async def test_nobody_is_asked_about_a_folder_that_holds_all_sorts_of_things(project):
    async with project.agent(approver=(approver := Approver())) as agent:
        for tool, arguments in CALLS.items():
            for path in ("~/", "..", "/usr/lib", "/", "~/.ssh"):
                refusal = await agent.fails("outside_root", tool, path=path, **arguments)
                assert "built-in guard (outside)" in refusal
    assert not approver.requests


async def test_an_open_policy_still_hides_logins_and_what_it_denies_in_the_root(project, home):
    Project(home).write({".aws/config": "needle", ".notes": "needle"})
    project.write({"a": "needle", "private/a": "needle"})
    policy = project.policy(f"{OPEN}[[deny]]\ncategory = 'read'\npaths = ['private/']")
    async with project.agent(policy) as agent:

        async def found(path):
            text = await agent.ok("fs_search", pattern="^needle", path=path, mode="paths")
            return {line for line in text.split("\n") if line.startswith("/")}

        assert await found("~/") == await found("~/.notes") == {f"{home}/.notes"}
        assert await found("..") - {f"{home}/.notes"} == {f"{project.root}/a"}


@pytest.mark.parametrize("tool", CALLS)
async def test_a_folder_swapped_for_a_link_during_the_question_is_not_entered(
    project, library, home, tool
):
    def swap():
        library.root.rename(home / "old")
        library.root.symlink_to(home / "diary")

    async with project.agent(approver=Approver(swap)) as agent:
        await agent.fails("invalid", tool, path=str(library.root), **CALLS[tool])


def test_explain_names_the_folder(project, library):
    arguments = json.dumps({"path": f"{library.root}/pay", "pattern": "total"})
    asked = project.json("policy", "explain", "--policy", "coding", "fs_search", arguments)
    assert asked["verdict"] == "ask"
    assert asked["reason"].endswith(f"opens {library.root}/.")
