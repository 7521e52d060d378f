"""Reading beyond the root: who is asked, about what, and what stays closed."""

import asyncio
import json
import os

import pytest

from harness_bridge import Answer
from harness_bridge.base import locations
from tests.support.approvals import Approver, Person, harness, pending_id
from tests.support.files import edits
from tests.support.notebooks import png, sales
from tests.support.pdfs import pdf
from tests.support.project import Project

pytestmark = pytest.mark.anyio

OPEN = "extends = 'coding'\ndefaults.outside = 'allow'\n"


@pytest.fixture
def library(home):
    """An installed package, beside another."""
    packages = Project(home / "env/lib/python3.11/site-packages")
    packages.write({"shop/cart.py": "cart", "shop/pay/card.py": "card", "other/a.py": "other"})
    return Project(packages.root / "shop")


async def read(agent, path):
    return await agent.ok("fs_read", path=str(path))


async def refused(agent, path):
    return await agent.fails("outside_root", "fs_read", path=str(path))


@pytest.mark.parametrize("folder", [False, True])
async def test_one_approval_opens_the_library_for_the_run(project, library, folder):
    library.write({"a.ipynb": sales(), "a.pdf": pdf("Manual"), "a.png": png()})
    person = Person(Answer.allow("run", folder=folder))
    async with project.agent(approver=person) as agent:
        assert await read(agent, library.root / "pay/card.py") == "1\tcard"
        assert await read(agent, library.root / "cart.py") == "1\tcart"
        assert await read(agent, library.root / "a.pdf") == "[Page 1 of 1]\nManual"
        assert "image/png" in await read(agent, library.root / "a.png")
        assert "# Café" in await agent.ok("notebook_read", path=f"{library.root}/a.ipynb")
        missing = await agent.fails("not_found", "fs_read", path=f"{library.root}/carts.py")
        assert missing.endswith(f"Did you mean {library.root}/cart.py?")
        (request,) = person.requests
        assert "The user said no" in await refused(agent, library.root / "../other/a.py")
    assert (request.summary, request.preview, request.remembers) == (
        f"read {library.root}/pay/card.py, outside the workspace",
        f"A yes for the run or for always opens {library.root}/, except secrets.\n",
        (f"outside {library.root}/",),
    )
    async with project.agent() as agent:
        assert "nobody can be asked" in await refused(agent, library.root / "cart.py")


async def test_calls_at_once_share_the_answer(project, library):
    async with project.agent(approver=(person := Person(Answer.allow("run")))) as agent:
        reads = (read(agent, library.root / name) for name in ("cart.py", "pay/card.py"))
        assert await asyncio.gather(*reads) == ["1\tcart", "1\tcard"]
    assert len(person.requests) == 1


async def test_once_is_once_and_always_outlasts_the_run(project, library):
    async with project.agent(approver=Person(Answer.allow())) as agent:
        await read(agent, library.root / "cart.py")
        await refused(agent, library.root / "cart.py")
    async with project.agent(approver="queue", call_budget=1) as agent:
        waiting = await agent.fails("approval_pending", "fs_read", path=f"{library.root}/cart.py")
        await harness(project, "approve", pending_id(waiting), "--for", "always")
        await read(agent, library.root / "cart.py")
    async with project.agent() as agent:
        assert await read(agent, library.root / "pay/card.py") == "1\tcard"
    async with project.agent("ask") as agent:
        await refused(agent, library.root / "cart.py")


@pytest.mark.parametrize(
    ("path", "opened"),
    [
        ("~/py/lib/python3.12/json/decoder.py", "~/py/lib/python3.12/"),
        ("~/app/node_modules/@acme/ui/dist/a.js", "~/app/node_modules/@acme/ui/"),
        ("~/go/pkg/mod/example.org/x@v1.2.0/sub/a.go", "~/go/pkg/mod/example.org/x@v1.2.0/"),
        ("~/.cargo/registry/src/x/a-1.0/src/lib.rs", "~/.cargo/registry/src/x/a-1.0/"),
        ("~/notes/2030/a.txt", "~/notes/2030/"),
        # A folder that holds all sorts of things is never offered.
        ("~/a.txt", "~/a.txt"),
        ("~/.config/a.txt", "~/.config/a.txt"),
        ("~/Downloads/a.txt", "~/Downloads/a.txt"),
        ("/etc/a.txt", "/etc/a.txt"),
        ("/usr/lib/a.txt", "/usr/lib/a.txt"),
        ("/a.txt", "/a.txt"),
        ("../a.txt", "../a.txt"),
    ],
)
async def test_what_a_grant_would_open(project, home, path, opened):
    Project(home).write({".cargo/registry/src/x/a-1.0/Cargo.toml": "", "package.json": ""})
    async with project.agent(approver=(person := Person())) as agent:
        await refused(agent, path)
    full = opened.replace("~", str(home)).replace("..", str(project.root.parent))
    assert [request.remembers for request in person.requests] == [(f"outside {full}",)]


async def test_a_link_is_judged_by_where_it_leads(project, library, home):
    Project(home).write({"diary/a.txt": "private"})
    (project.root / "vendor").symlink_to(library.root)
    (library.root / "more").symlink_to(home / "diary")
    async with project.agent(approver=(person := Person(Answer.allow("run")))) as agent:
        assert await read(agent, "vendor/cart.py") == "1\tcart"
        assert "diary" not in await refused(agent, "vendor/more/a.txt")
    assert "It was asked for as vendor/cart.py." in person.requests[0].preview
    assert [request.remembers for request in person.requests] == [
        (f"outside {library.root}/",),
        (f"outside {home}/diary/",),
    ]


async def test_a_folder_swapped_for_a_link_during_the_question_leads_nowhere(
    project, library, home
):
    Project(home).write({"diary/card.py": "private"})

    def swap():
        (library.root / "pay").rename(library.root / "old")
        (library.root / "pay").symlink_to(home / "diary")

    async with project.agent(approver=Approver(swap)) as agent:
        await agent.fails("not_found", "fs_read", path=f"{library.root}/pay/card.py")


async def test_no_policy_and_no_answer_opens_secrets_logins_or_our_state(project, library, home):
    closed = [
        *(".ssh/config", ".aws/config", ".config/gh/hosts.yml", ".bash_history", ".netrc"),
        *(".cargo/credentials.toml", ".m2/settings.xml", ".docker/config.json"),
        *(".claude.json", ".claude/projects/a.jsonl", ".codex/auth.json"),
        *("app/.env", "app/server.key", "app/.git/HEAD", "app/wages.csv"),
        *(locations.state_folder() / "a.txt", locations.config_folder() / "a.txt"),
    ]
    Project(home).write(dict.fromkeys([*closed, "app/plain"], "x"))
    (library.root / "innocent.py").symlink_to(home / ".ssh/config")
    (library.root / ".env").symlink_to(home / "app/plain")
    policy = project.policy(f"secrets = ['wages.csv', '!.env']\n{OPEN}")
    others = ["/proc/self/environ", f"/proc/self/root{library.root}/cart.py", "/dev/zero"]
    async with project.agent(policy, approver=(approver := Approver())) as agent:
        assert await read(agent, library.root / "cart.py") == "1\tcart"
        for path in [*closed, *others, library.root / "innocent.py", library.root / ".env"]:
            assert "built-in guard" in await refused(agent, home / path), path
    assert not approver.requests


async def test_another_checkout_of_the_repository_is_closed(project, home):
    project.commit({"a.txt": "x"})
    project.git("worktree", "add", home / "second")
    async with project.agent(project.policy(OPEN)) as agent:
        await refused(agent, home / "second/a.txt")


@pytest.mark.parametrize("policy", ["ask", "coding"])
@pytest.mark.parametrize("answers", ["deny", Person()])
async def test_a_refusal_does_not_tell_what_is_there(project, home, policy, answers):
    names = ["lib/a", "lib/a/b", ".ssh/a", "lib/" + "é" * 200]
    async with project.agent(policy, approver=answers) as agent:

        async def refusals():
            return [await refused(agent, home / name) for name in names]

        absent = await refusals()
        Project(home).write({"lib/a": "x", ".ssh/a": "x"})
        assert await refusals() == absent
        (home / "lib/a").unlink()
        (home / "lib/a").symlink_to("a")
        assert await refusals() == absent


async def test_rules_allow_ask_and_deny_by_full_path(project, library):
    library.write({"private/a.py": "x", "a.sql": "x", "a.csv": "x"})
    policy = project.policy(
        "extends = 'ask'\n"
        "[[allow]]\ncategory = 'outside'\npaths = ['~/env/**/shop/']\n"
        "matches = ['~/env/lib/shop/a.py']\nnot_matches = ['/env/shop/a.py']\n"
        "[[deny]]\ncategory = 'outside'\npaths = ['**/private/']\n"
        "[[deny]]\ncategory = 'read'\npaths = ['**/*.sql', 'cart.py']\n"
        "[[ask]]\ncategory = 'read'\npaths = ['**/*.csv']\n"
    )
    async with project.agent(policy, approver=(person := Person())) as agent:
        assert await read(agent, library.root / "cart.py") == "1\tcart"
        for name in ("private/a.py", "a.sql", "a.csv", "../other/a.py"):
            await refused(agent, library.root / name)
    assert [request.remembers for request in person.requests] == [()]


async def test_a_project_file_above_the_root_still_hides_what_it_names(project):
    rules = "secrets = ['web/prod.yml']\n[[deny]]\ncategory = 'read'\npaths = ['web/private/']"
    files = dict.fromkeys(["api/a", "web/a", "web/prod.yml", "web/private/a"], "x")
    project.commit(files | {".harness-bridge.toml": f"version = 1\n{rules}"})
    async with Project(project.root / "api").agent(project.policy(OPEN)) as agent:
        assert await read(agent, "../web/a") == "1\tx"
        await refused(agent, "../web/prod.yml")
        await refused(agent, "../web/private/a")


async def test_nothing_is_written_there_even_after_a_read(project, library):
    library.write({"a.ipynb": sales()})
    before, file = library.tree(), f"{library.root}/cart.py"
    async with project.agent(project.policy(OPEN), approver=Approver()) as agent:
        await read(agent, file)
        await agent.ok("notebook_read", path=(notebook := f"{library.root}/a.ipynb"))
        for tool, arguments in {
            "fs_edit": {"edits": edits(file, "cart", "x")},
            "fs_write": {"path": file, "content": "x", "overwrite": True},
            "fs_move": {"source": file, "destination": "mine.py"},
            "fs_delete": {"path": file},
            "notebook_edit": {"path": notebook, "cell": 1, "action": "delete"},
        }.items():
            await agent.fails("outside_root", tool, **arguments)
    assert library.tree() == before


async def test_the_standard_library(project):
    async with project.agent(approver=(person := Person(Answer.allow("run")))) as agent:
        assert "JSON" in await read(agent, json.__file__)
        assert "OS routines" in await read(agent, os.__file__)
    assert len(person.requests) == 1


def test_explain_knows_of_it(project, library):
    def explain(policy, path):
        arguments = json.dumps({"path": str(path)})
        return project.json("policy", "explain", "--policy", policy, "fs_read", arguments)

    asked = explain("coding", library.root / "cart.py")
    assert (asked["verdict"], asked["rule"]) == ("ask", "defaults.outside of preset coding")
    assert f"opens {library.root}/" in asked["reason"]
    assert explain("ask", library.root / "cart.py")["verdict"] == "deny"
    assert explain("coding", "~/.aws/config")["rule"] == "built-in guard (outside)"
