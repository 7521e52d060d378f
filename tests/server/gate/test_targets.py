"""A guard holds where a guarded name leads: through links, and through git's configuration."""

import os
import random
import shutil

import pytest

from harness_bridge import Bridge
from tests.support.commands import any_command, needs_sandbox, sh
from tests.support.policies import load, verdict
from tests.support.project import Project
from tests.support.repositories import subfolder

GUARD = "built-in guard (self-running)"


def link(project, links):
    for name, target in links.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).symlink_to(target)


@pytest.fixture(params=[0, 100], ids=["few folders", "many folders"])
def tree(request, project):
    """A few folders are each looked at, and of many the kernel reports."""
    project.commit({"a.txt": "a\n"})
    for number in range(request.param):
        (project.root / f"filler/{number}").mkdir(parents=True)
    return project


async def is_guarded(agent, path):
    text = await agent.call("fs_write", path=path, content="x")
    assert not agent.failed or GUARD in text, text
    return agent.failed


def local(project):
    project.git("config", "core.hooksPath", "tooling/git")


def absolute(project):
    project.git("config", "core.hooksPath", f"{project.root}/tooling/git/")


def users(project):
    project.git("config", "--global", "core.hooksPath", "~/../project/tooling/git")


def included(project):
    project.write({"team.ini": "[core]\nhooksPath = tooling/git\n"})
    project.git("config", "includeIf.onbranch:main.path", "../team.ini")


def nested(project):
    project.git("init", "tooling")
    project.git("-C", "tooling", "config", "core.hooksPath", "git")


def linked_folder(project):
    shutil.rmtree(project.root / ".git/hooks")
    link(project, {".git/hooks": "../tooling/git"})


def linked_hook(project):
    link(project, {".git/hooks/pre-push": "../../tooling/git/pre-push"})


def linked_from_the_users_hooks(project):
    project.git("config", "--global", "core.hooksPath", "~/hooks")
    link(project, {"../home/hooks/pre-push": f"{project.root}/tooling/git/pre-push"})


def linked_manager(project):
    link(project, {".husky": "shared", "shared/pre-push": "../tooling/git/pre-push"})


WAYS = [
    *(local, absolute, users, included, nested, linked_folder, linked_hook),
    *(linked_from_the_users_hooks, linked_manager),
]


@pytest.mark.parametrize("set_up", WAYS)
async def test_hooks_are_guarded_from_the_moment_that_git_would_run_them(tree, set_up):
    async with tree.agent() as agent:
        assert not await is_guarded(agent, "tooling/before")
        set_up(tree)
        assert await is_guarded(agent, "tooling/git/pre-push")
        assert not await is_guarded(agent, "tooling/after")


@needs_sandbox
@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("set_up", WAYS)
async def test_a_command_neither_changes_nor_creates_a_hook(project, set_up, exists):
    project.commit({"tooling/keep": "", **({"tooling/git/pre-push": "old"} if exists else {})})
    set_up(project)
    script = "mkdir -p tooling/git; echo new > tooling/git/pre-push; echo new > tooling/keep"
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=sh(script))
    hook = project.root / "tooling/git/pre-push"
    assert (hook.read_text() if hook.exists() else None) == ("old" if exists else None)
    assert project.read("tooling/keep") == "new\n"


async def test_gits_configuration_in_the_tree_is_guarded_and_followed(project):
    project.commit({})
    project.git("config", "include.path", "../team.ini")
    project.git("config", "includeIf.onbranch:other.path", "../other.ini")
    async with project.agent() as agent:
        assert await is_guarded(agent, "team.ini")
        assert await is_guarded(agent, "other.ini")
        project.write({"team.ini": "[core]\nhooksPath = first\n"})
        assert await is_guarded(agent, "first/pre-push")
        project.write({"team.ini": "[core]\nhooksPath = .\n"})
        assert not await is_guarded(agent, "first/pre-push")
        assert await is_guarded(agent, "pre-push")
        project.write({"team.ini": "[core\n"})
        assert await is_guarded(agent, "anything")
        project.write({"team.ini": ""})
        assert not await is_guarded(agent, "anything")


async def test_a_root_below_the_top_is_guarded_from_above(project):
    api = subfolder(project, "api")
    project.commit({"api/conf/dev.vars": "TOKEN=hunter2\n"})
    project.git("config", "core.hooksPath", "api/hooks")
    link(project, {".env": "api/conf/dev.vars", ".github/workflows/a.yml": "../../api/ci.yml"})
    async with api.agent() as agent:
        assert await is_guarded(agent, "hooks/pre-push")
        assert await is_guarded(agent, "ci.yml")
        assert not await is_guarded(agent, "api/hooks/pre-push")
        await agent.fails("denied", "fs_read", path="conf/dev.vars")


@pytest.mark.parametrize(
    ("links", "guarded", "free"),
    [
        ({"deep/.drone.yml": "../ci.yml"}, "ci.yml", "deep/ci.yml"),
        ({".vscode": "editor"}, "Editor/tasks.json", "editors/tasks.json"),
        ({".github": "meta"}, "meta/workflows/a.yml", "meta/README.md"),
        ({"lefthook.yml": "b", "b": "c/d", "c": "e"}, "e/d", "e/f"),
        ({".drone.yml": "up/ci.yml", "up": ".", "x/up": "..", "loop": "loop"}, "ci.yml", "x/ci"),
    ],
)
async def test_the_target_of_a_guarded_name_is_guarded(project, links, guarded, free):
    link(project, links)
    async with project.agent() as agent:
        assert await is_guarded(agent, guarded)
        assert not await is_guarded(agent, free)


async def test_no_link_is_put_on_the_way_to_a_guarded_path_unasked(project):
    project.write({"mine/workflows/a.yml": "", "mine/x.yml": "", "end": ""})
    link(project, {"spare": "mine", ".drone.yml": "ci/x.yml", ".mcp.json": "hop", "hop": "end"})
    async with project.agent() as agent:
        for place in (".github", "ci"):
            assert GUARD in await agent.fails(
                "denied", "fs_move", source="spare", destination=place
            )
        rename = "diff --git a/spare b/ci\nrename from spare\nrename to ci\n"
        assert GUARD in await agent.fails("denied", "fs_patch", patch=rename)
        assert GUARD in await agent.fails("denied", "fs_delete", path="hop")
        await agent.ok("fs_move", source="spare", destination="other")
        await agent.ok("fs_mkdir", path=".github")


@needs_sandbox
async def test_a_commands_new_link_is_taken_away_and_what_it_led_to_stays(project):
    project.commit({"src/a.py": "a", "mine/workflows/a.yml": "b"})
    before = project.tree()
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=sh("ln -s src .husky; ln -s mine .github"))
        assert project.tree() == before
        await agent.ok("cmd_run", argv=sh("echo c > src/a.py"))


@needs_sandbox
async def test_a_target_is_read_only_where_no_folder_is_entered_or_it_came_later(project):
    project.commit({"node_modules/x/hook": "old", "later/pre-push": "old"})
    link(project, {".git/hooks/pre-push": "../../node_modules/x/hook"})
    async with project.agent(any_command(project)) as agent:
        await agent.fails("failed", "cmd_run", argv=sh("echo new > node_modules/x/hook"))
        project.git("config", "core.hooksPath", "later")
        await agent.fails("failed", "cmd_run", argv=sh("echo new > later/pre-push"))
    assert project.read("later/pre-push") == project.read("node_modules/x/hook") == "old"


@pytest.mark.parametrize(
    "links",
    [
        {".env": "conf/dev.vars"},
        {"far/away/.env": "../../hop", "hop": "conf/dev.vars"},
        {".ssh": "conf"},
        {"settings": "conf"},
    ],
)
async def test_the_target_of_a_secret_is_a_secret_for_every_tool(tree, links):
    path = "conf/dev.vars"
    tree.commit({path: "TOKEN=hunter1\n"})
    tree.write({path: "TOKEN=hunter2\n"})
    policy = tree.policy('extends = "coding"\nsecrets = ["settings/*.vars"]')
    async with tree.agent(policy) as agent:
        assert "hunter2" in await agent.ok("fs_search", pattern="hunter")
        link(tree, links)
        for tool, arguments in [
            ("fs_search", {"pattern": "hunter"}),
            ("git_diff", {}),
            ("git_show", {"ref": "HEAD"}),
        ]:
            text = await agent.ok(tool, **arguments)
            assert "hunter" not in text
            assert "left out" in text
        for tool, arguments in [
            ("fs_read", {"path": path}),
            ("git_show", {"ref": "HEAD", "path": path}),
            ("fs_move", {"source": "conf", "destination": "open"}),
            ("git_commit", {"message": "m", "paths": [path]}),
        ]:
            assert "guard (secrets)" in await agent.fails("denied", tool, **arguments)


@needs_sandbox
async def test_a_command_gains_nothing_by_removing_or_adding_a_link(project):
    project.write({"conf/dev.vars": "hunter2", "conf/test.vars": "harmless"})
    link(project, {".env": "conf/dev.vars", ".env.test": "conf/test.vars"})
    policy = any_command(project, sandbox='show_secrets = [".env.test"]')
    async with project.agent(policy) as agent:
        read = sh("cat conf/dev.vars .env.test")
        text = await agent.ok("cmd_run", argv=read)
        assert ("hunter2" in text, "harmless" in text) == (False, True)
        await agent.ok("cmd_run", argv=sh("rm .env; ln -sf conf/dev.vars .env.test"))
        assert "hunter2" not in await agent.ok("cmd_run", argv=read)
        await agent.fails("denied", "fs_read", path="conf/dev.vars")


async def test_links_are_found_however_their_folders_are_made_moved_and_replaced(tree):
    choice, folders = random.Random(7), [tree.root / name for name in "pqr"]
    outside = Project(tree.root.with_name("outside")).root
    async with tree.agent() as agent:
        for number in range(60):
            tree.write({f"conf/{number}": ""})
            await agent.ok("fs_read", path=f"conf/{number}")
            one, other = choice.sample(folders, 2)
            shutil.rmtree(one, ignore_errors=True)
            if other.exists() and choice.random() < 0.6:
                other.rename(one)
            elif choice.random() < 0.5:
                (outside / "new/in").mkdir(parents=True)
                (outside / "new").rename(one)
            (one / "in").mkdir(parents=True, exist_ok=True)
            if choice.random() < 0.5:
                await agent.ok("fs_read", path=f"conf/{number}")
            os.symlink(f"../../conf/{number}", one / f"in/{number}.env")
            await agent.fails("denied", "fs_read", path=f"conf/{number}")


@pytest.mark.parametrize("is_secret", [True, False])
async def test_the_briefing_leaves_out_the_target_of_a_secret(project, claude, is_secret):
    project.write({"conf/dev.vars": "TOKEN=hunter2\n"})
    link(project, {"CLAUDE.md": "conf/dev.vars", ".env" if is_secret else "env": "conf/dev.vars"})
    async with Bridge(project.root, policy="coding") as bridge:
        assert (await (await bridge.start("claude", "Go.")).result()).status == "finished"
    assert any("hunter2" in str(request.body) for request in claude.requests) != is_secret


def test_explain_and_doctor_follow_links(project):
    project.commit({"conf/dev.vars": ""})
    link(project, {".env": "conf/dev.vars"})
    assert project.json("policy", "explain", "fs_read", '{"path": "conf/dev.vars"}')["reason"] == (
        "A secret links to it. Ask the user for what you need."
    )
    assert "conf/dev.vars" in project.harness("doctor").stdout


def test_the_configuration_of_hook_managers_and_ci_asks(project):
    policy = load(project, 'extends = "coding"')
    guarded = """
        lefthook.yaml .lefthook.toml lefthook-local.json .config/lefthook.yml .lefthook/pre-push/a
        .pre-commit-config.yml prek.toml .huskyrc.json husky.config.js .overcommit.yml .git-hooks/a
        .simple-git-hooks.cjs web/.lintstagedrc lint-staged.config.mjs .cargo-husky/hooks/pre-push
        .gitea/workflows/a.yml .forgejo/workflows/a.yml .drone.yml .drone.star .woodpecker/a.yaml
        .woodpecker.yml appveyor.yml .cirrus.yml .semaphore/semaphore.yml cloudbuild.yaml
        buildspec.yml .teamcity/settings.kts .gitlab/ci/a.yml .builds/a.yml bitrise.yml
    """
    free = (
        "src/hooks/use.ts .config/nextest.toml .gitea/issue_template.md build.yml docs/lefthook.md"
    )
    assert [path for path in guarded.split() if verdict(policy, f"write {path}") != "ask"] == []
    assert [path for path in free.split() if verdict(policy, f"write {path}") != "allow"] == []
