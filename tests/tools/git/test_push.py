"""git_push, to bare repositories on disk and to a host on loopback."""

import pytest

from tests.support.approvals import Approver, Person
from tests.support.commands import needs_sandbox
from tests.support.commits import confined, git_state, hook, reader
from tests.support.repositories import Tripwire, clone, sibling, subfolder

pytestmark = pytest.mark.usefixtures("identity")

PUSHING = 'extends = "coding"\n[[allow]]\ncategory = "push"\nhosts = ["localhost", "127.0.0.1"]\n'
TOKEN = "ghp_" + "a1" * 18


def refs(repository):
    with reader(repository) as repo:
        return {ref.name: ref.commit.summary for ref in repo.refs}


async def test_a_new_branch_is_shown_pushed_and_followed(project, bare):
    project.git("switch", "-c", "fix/it", "--track", "origin/main")
    project.commit({"a": "2\n"}, "Second")
    project.commit({"b": ""}, "Third")
    third, second = project.git("rev-parse", "HEAD", "HEAD~").split()
    async with project.agent(approver=(approver := Approver())) as agent:
        text = await agent.ok("git_push")
        assert "Upstream origin/fix/it: 0 ahead" in await agent.ok("git_status")
        assert "was already at" in await agent.ok("git_push")
        assert "pushed" in await agent.fails("denied", "git_commit", amend=True, message="Redo")
    assert text.startswith(f"Pushed 2 commits to origin/fix/it, which is now at {third[:12]}.")
    request = approver.requests[0]
    assert request.summary == "push 2 commits to origin/fix/it at localhost"
    assert request.preview.startswith(f"To {bare.root}, branch fix/it.")
    assert request.preview.endswith(
        f"Commits:\n  {third[:12]} Third\n  {second[:12]} Second\nFiles:\n  a\n  b"
    )
    assert refs(bare) == {"main": "First", "fix/it": "Third"}
    with reader(project) as repo:
        assert repo.active_branch.tracking_branch().name == "origin/fix/it"


async def test_a_client_is_told_that_a_push_reaches_out(project):
    async with project.agent(approver="queue") as agent:
        tools = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
    assert tools["git_push"].annotations.open_world_hint


async def test_no_wildcard_or_network_rule_opens_a_local_push(project, bare):
    project.commit({}, "Second")
    rules = '[[allow]]\nhosts = ["localhost"]\n[[allow]]\ncategory = "push"\nhosts = ["*"]'
    policy = project.policy(f'extends = "coding"\n{rules}')
    async with project.agent(policy, approver=(person := Person())) as agent:
        await agent.fails("denied", "git_push")
    assert len(person.requests) == 1
    assert refs(bare) == {"main": "First"}


@pytest.mark.parametrize(
    "setting",
    [
        ("remote.origin.push", "+refs/heads/*:refs/heads/*"),
        ("remote.origin.push", "+refs/heads/topic:refs/heads/main"),
        ("remote.origin.mirror", "true"),
        ("push.followTags", "true"),
        ("push.default", "matching"),
        ("push.pushOption", "merge"),
    ],
)
async def test_no_setting_forces_or_widens_a_push(project, bare, setting):
    project.git("switch", "-c", "topic")
    project.commit({}, "Second")
    project.git("tag", "-am", "Tag", "v1")
    project.git("branch", "-f", "main")
    project.git("config", *setting)
    async with project.agent(project.policy(PUSHING)) as agent:
        await agent.ok("git_push")
        assert refs(bare) == {"main": "First", "topic": "Second"}
        project.git("commit", "--amend", "--allow-empty", "-m", "Rewritten")
        project.git("update-ref", "-d", "refs/remotes/origin/topic")
        assert "never forced" in await agent.fails("failed", "git_push")
    assert refs(bare) == {"main": "First", "topic": "Second"}


async def test_a_rejection_names_the_next_step_and_a_known_one_asks_nobody(project, bare):
    clone(bare, other := sibling(project, "other"))
    other.commit({"b": ""}, "Theirs")
    other.git("push")
    project.commit({}, "Mine")
    step = "Call git_fetch, then git_merge with ref=origin/main"
    async with project.agent(approver=(approver := Approver())) as agent:
        assert step in await agent.fails("failed", "git_push")
        project.git("fetch")
        assert step in await agent.fails("failed", "git_push")
        assert len(approver.requests) == 1
        project.git("merge", "origin/main", "-m", "Both")
        assert "Pushed 2 commits" in await agent.ok("git_push")
    assert refs(bare) == {"main": "Both"}


async def test_only_the_approved_commit_is_pushed(project, bare):
    project.commit({}, "Shown")
    async with project.agent(approver=Approver(lambda: project.commit({".env": ""}))) as agent:
        assert "has moved meanwhile" in await agent.ok("git_push")
    assert refs(bare) == {"main": "Shown"}


@pytest.mark.parametrize("change", ["address", "hook", "their hook"])
async def test_an_approval_is_for_the_destination_and_the_hooks_shown(project, bare, change):
    (other := sibling(project, "other")).git("init", "--bare")
    project.commit({}, "Second")
    meanwhile = {
        "address": lambda: project.git("config", "remote.origin.pushurl", str(other.root)),
        "hook": lambda: hook(project, "pre-push", "true"),
        "their hook": lambda: hook(bare, "update", "true", "hooks"),
    }
    async with project.agent(approver=Approver(meanwhile[change])) as agent:
        await agent.fails("stale", "git_push")
    assert (refs(bare), refs(other)) == ({"main": "First"}, {})


async def test_the_policy_decides_on_the_host_that_git_would_push_to(project, bare):
    """Nothing is allowed here, so nothing is contacted."""
    async with project.agent("read-only") as agent:
        for key, value, expected in [
            ("remote.origin.url", "short:r", "push short,"),
            ("url.https://one.invalid/.insteadOf", "short:", "push one.invalid,"),
            ("url.git@two.invalid:.pushInsteadOf", "short:", "push two.invalid,"),
            ("remote.origin.pushurl", "https://me:marlin@3.invalid/r", "push 3.invalid,"),
            ("remote.origin.pushurl", "ext::sh -c marlin", "not a plain"),
        ]:
            project.git("config", key, value)
            text = await agent.fails("denied", "git_push")
            assert expected in text
            assert "marlin" not in text
        project.git("config", "--add", "remote.origin.pushurl", "../bare.git")
        assert "several addresses" in await agent.fails("denied", "git_push")


async def test_no_name_becomes_an_option_or_a_refspec(project, bare):
    async with project.agent(project.policy(PUSHING)) as agent:
        for remote in ("--mirror", "--receive-pack=touch ran", str(bare.root), "origin +main"):
            assert "Choose from: origin." in await agent.fails(
                "not_found", "git_push", remote=remote
            )
        for name in ("--force", "+main"):
            project.git("symbolic-ref", "HEAD", f"refs/heads/{name}")
            assert "no commits" in await agent.fails("invalid", "git_push")
            project.commit({"--all": ""}, "Other")
            await agent.ok("git_push")
        project.git("switch", "--detach")
        assert "git_switch" in await agent.fails("invalid", "git_push")
    assert refs(bare) == {"main": "First", "--force": "Other", "+main": "Other"}


@pytest.mark.parametrize(
    ("code", "files", "message", "said"),
    [
        ("denied", {"app/.env": "swordfish"}, "Add", "secrets"),
        ("denied", {"app/private/b": "swordfish"}, "Add", "read private/b"),
        ("denied", {"app/b": f"key = '{TOKEN}'"}, "Add", "(GitHub token) in b."),
        ("denied", {"app/b": f"key = '{TOKEN}'".encode("utf-16")}, "Add", "(GitHub token) in b."),
        ("denied", {"app/b": ""}, f"Use {TOKEN}", "in its message"),
        ("outside_root", {"b": ""}, "Add", "outside the workspace"),
    ],
)
async def test_what_must_not_leave_stops_a_push_even_if_deleted_later(
    project, bare, code, files, message, said
):
    project.commit({"app/a": "", **files}, message)
    project.git("rm", *files)
    project.commit({})
    policy = project.policy(f'{PUSHING}[[deny]]\ncategory = "read"\npaths = ["private/"]')
    before = git_state(project)
    async with subfolder(project, "app").agent(policy, approver=(approver := Approver())) as agent:
        text = await agent.fails(code, "git_push")
    assert said in text
    assert "swordfish" not in text
    assert TOKEN not in text
    assert (approver.requests, refs(bare), git_state(project)) == ([], {"main": "First"}, before)


@pytest.mark.parametrize("way", ["merge", "replace", "other address"])
async def test_a_secret_is_found_where_a_plain_log_shows_none(project, bare, way):
    if way == "merge":
        project.git("switch", "-c", "side")
        project.commit({"b": ""})
        project.git("switch", "main")
        project.git("merge", "--no-ff", "--no-commit", "side")
    project.commit({".env": "swordfish"})
    target = bare
    if way == "replace":
        harmless = project.git("commit-tree", "-p", "HEAD~", "-m", "Nothing", "HEAD~^{tree}")
        project.git("replace", "HEAD", harmless.strip())
    elif way == "other address":
        project.git("push")
        (target := sibling(project, "public")).git("init", "--bare")
        project.git("config", "remote.origin.pushurl", str(target.root))
    before = refs(target)
    async with project.agent(project.policy(PUSHING)) as agent:
        assert "read .env" in await agent.fails("denied", "git_push")
    assert refs(target) == before


async def test_what_the_remote_already_has_stops_nothing(project, bare):
    project.commit({".env": "swordfish", "old.key": "", "b": f"{TOKEN}\n"})
    project.git("push")
    project.git("rm", "old.key")
    project.commit({"b": f"{TOKEN}\nmore\n"}, "Third")
    async with project.agent(project.policy(PUSHING)) as agent:
        await agent.ok("git_push")
    assert refs(bare) == {"main": "Third"}


async def test_a_file_that_runs_by_itself_always_asks(project, bare):
    project.commit({".github/workflows/ci.yml": ""})
    async with project.agent(project.policy(PUSHING), approver=(person := Person())) as agent:
        await agent.fails("denied", "git_push")
    [request] = person.requests
    assert "run by themselves: .github/workflows/ci.yml" in request.preview
    assert request.remembers == ()
    assert refs(bare) == {"main": "First"}


@pytest.mark.parametrize("way", ["inside", "link", "hook link", "hooksPath", "opened", "itself"])
@needs_sandbox
async def test_a_destination_that_could_have_been_written_is_refused(project, bare, home, way):
    tripwire, more = Tripwire(home), ""
    project.commit({}, "Second")
    hook(project, "pre-receive", str(tripwire), "scripts")
    if way in ("inside", "link"):
        project.git("init", "--bare", "backup.git")
        hook(project, "pre-receive", str(tripwire), "backup.git/hooks")
        (home / "link").symlink_to(project.root / "backup.git")
        url = "backup.git" if way == "inside" else f"file://{home}/%6cink"
        project.git("remote", "set-url", "origin", url)
    elif way == "hook link":
        (bare.root / "hooks/pre-receive").symlink_to("../../project/scripts/pre-receive")
    elif way == "hooksPath":
        bare.git("config", "core.hooksPath", "../project/scripts")
    elif way == "opened":
        hook(bare, "pre-receive", str(tripwire), "hooks")
        more = f'writable = ["{bare.root}"]'
    else:
        hook(project, "pre-receive", str(tripwire))
        project.git("remote", "set-url", "origin", ".")
    async with project.agent(confined(project, more), approver=Approver()) as agent:
        assert "Ask the user to push" in await agent.fails("denied", "git_push")
    assert tripwire.runs == ""
    assert tripwire.is_run_by(project, "push", "origin", "HEAD:refs/heads/new")


async def test_a_destinations_own_hook_is_asked_about_and_can_refuse(project, bare):
    project.commit({}, "Second")
    hook(bare, "pre-receive", "echo main is protected; exit 1", "hooks")
    async with project.agent(project.policy(PUSHING), approver=(approver := Approver())) as agent:
        text = await agent.fails("failed", "git_push")
    assert "hooks (pre-receive) run outside the sandbox" in approver.requests[0].preview
    assert "remote: main is protected" in text
    assert "create a branch with git_switch" in text
    assert refs(bare) == {"main": "First"}


async def test_a_checkout_takes_a_branch_and_keeps_its_files(project):
    (origin := sibling(project, "origin")).commit({"a": "1\n"}, "First")
    origin.git("config", "receive.denyCurrentBranch", "updateInstead")
    clone(origin, project, "--single-branch")
    project.commit({"a": "2\n"}, "Second")
    async with project.agent(project.policy(PUSHING)) as agent:
        assert "currently checked out" in await agent.fails("failed", "git_push")
        project.git("switch", "-c", "topic")
        await agent.ok("git_push")
        await agent.fails("denied", "git_commit", amend=True, message="Redo")
    assert (refs(origin), origin.read("a")) == ({"main": "First", "topic": "Second"}, "1\n")


async def test_a_push_to_another_remote_leaves_the_upstream(project, bare):
    (fork := sibling(project, "fork")).git("init", "--bare")
    project.git("remote", "add", "fork", str(fork.root))
    project.git("config", "remote.pushDefault", "fork")
    async with project.agent(project.policy(PUSHING)) as agent:
        await agent.ok("git_push")
    assert refs(fork) == {"main": "First"}
    assert project.git("config", "branch.main.remote") == "origin\n"


@needs_sandbox
async def test_pre_push_runs_in_the_sandbox_and_can_stop_it(project, bare, home):
    project.commit({}, "Second")
    new, old = project.git("rev-parse", "HEAD", "HEAD~").split()
    tries = f'touch {home}/escaped; git push -q "$2" HEAD:refs/heads/sly 2>/dev/null'
    hook(project, "pre-push", f'{tries}; echo "$@"; cat; test -e ready')
    async with project.agent(project.policy(PUSHING)) as agent:
        text = await agent.fails("failed", "git_push")
        assert "Nothing was pushed. The pre-push hook exited with 1:" in text
        assert f"\norigin {bare.root}\nrefs/heads/main {new} refs/heads/main {old}" in text
        assert refs(bare) == {"main": "First"}
        project.write({"ready": ""})
        await agent.ok("git_push")
    assert refs(bare) == {"main": "Second"}
    assert not (home / "escaped").exists()


async def test_without_a_sandbox_pre_push_always_asks(project, bare):
    hook(project, "pre-push", "touch ran")
    policy = project.policy(f'{PUSHING}[sandbox]\nmode = "off"')
    async with project.agent(policy, approver=(approver := Approver())) as agent:
        await agent.ok("git_push")
    assert [request.remembers for request in approver.requests] == [()]
    assert (project.root / "ran").exists()


async def test_the_users_helper_and_ssh_are_used_and_nothing_of_the_repository(
    project, bare, host, home
):
    tripwire, ssh = Tripwire(home), home / "ssh"
    ssh.write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
    ssh.chmod(0o755)
    project.git("config", "--global", "core.sshCommand", str(ssh))
    project.git("remote", "add", "shell", f"git@127.0.0.1:{bare.root}")
    project.git("remote", "add", "disk", str(bare.root))
    programs = [
        f"remote.{r}.{side}pack" for r in ("shell", "disk") for side in ("receive", "upload")
    ]
    for key in ("credential.helper", "core.askPass", "core.sshCommand", *programs):
        project.git("config", key, str(tripwire))
    project.git("config", "push.negotiate", "true")
    (project.root / ".git/hooks/reference-transaction").symlink_to(tripwire.program)
    async with project.agent(project.policy(PUSHING)) as agent:
        for remote in ("origin", "shell", "disk"):
            project.git("-c", "core.hooksPath=none", "commit", "--allow-empty", "-m", remote)
            await agent.ok("git_push", remote=remote)
            assert refs(bare) == {"main": remote}
    assert tripwire.runs == ""
    assert tripwire.is_run_by(project, "push", "disk", "main")


async def test_a_password_is_never_shown_and_a_redirect_is_not_followed(project, bare, host):
    project.commit({}, "Second")
    url, texts = host.url.replace("//", "//me:marlin@"), []
    async with project.agent(approver=(approver := Approver())) as agent:
        project.git("remote", "set-url", "origin", f"{url}/moved/bare.git")
        texts.append(await agent.fails("failed", "git_push"))
        assert [path.split("/")[1] for path in host.paths] == ["moved"]
        project.git("remote", "set-url", "origin", f"{url}/bare.git")
        texts.append(await agent.ok("git_push"))
    assert "marlin" not in f"{texts} {approver.requests}"
    assert refs(bare) == {"main": "Second"}
