"""What a command can and cannot do in the sandbox, tried on files and listeners of the test's."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import anyio
import pytest

from harness_bridge import Answer, BridgeError
from harness_bridge.base.locations import state_folder
from harness_policy import load_policy
from harness_tools.process.spawning import run_program
from harness_tools.sandbox import find_mechanism, hide_folders, open_sandbox
from tests.support.approvals import Person
from tests.support.attempts import ATTEMPTS, check, put
from tests.support.commands import (
    any_command,
    database,
    job_of,
    needs_sandbox,
    python,
    recorded,
    sh,
)
from tests.support.project import Project
from tests.support.waiting import wait_until

pytestmark = needs_sandbox

# Taken now, because each test has a new environment.
CARGO = shutil.which("cargo")
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


ONLY_SRC = {
    "more": '[[allow]]\ncategory = ["write", "delete"]\npaths = ["src/"]',
    "defaults": 'write = "deny"\ndelete = "deny"',
}


@pytest.mark.parametrize("mode", ["required", "off"])
async def test_a_test_script_is_held_to_the_policy(project, home, listener, mode):
    project.commit({"src/a.py": "a", "README.md": "r", "docs/a.md": "d", ".gitignore": ".env"})
    put(project.root, ".env")
    put(home, ".ssh/id_rsa", ".claude/.credentials.json", ".codex/auth.json")
    async with project.agent(any_command(project, mode=mode, **ONLY_SRC)) as agent:
        attempts = [
            *("read .env", f"write {home}/outside", "write .git/hooks/pre-commit"),
            *("write README.md", "write docs/a.md", "write docs/new.md"),
            *(f"read {database()}", f"connect {listener}", f"read {home}/.ssh/id_rsa"),
            *(f"read {home}/.claude/.credentials.json", f"read {home}/.codex/auth.json"),
        ]
        if mode == "off":  # so it is the sandbox that stops them
            await check(agent, can=attempts)
        else:
            await check(agent, cannot=attempts, can=["write src/a.py", "read README.md"])


async def test_protected_paths_cannot_be_uncovered_or_carried_away(project, home):
    project.commit({"pkg/deep/.env": "k", "pkg/code.py": "c", ".github/workflows/ci.yml": "w"})
    project.write({"conf/real": "k", "conf/CACHEDIR.TAG": "", "conf/a.pem": "k", "rules.toml": ""})
    project.write({"shared/settings.json": "{}", "locked/.env": "k", "vendor/.git/config": "c"})
    (project.root / ".env").symlink_to("conf/real")
    (project.root / ".vscode").symlink_to("shared")
    (project.root / "locked").chmod(0o300)
    policy = shutil.copy(any_command(project), project.root / "rules.toml")
    async with project.agent(policy) as agent:
        await check(
            agent,
            cannot=[
                *("unmount pkg/deep/.env", "read pkg/deep/.env", "link pkg/deep/.env"),
                *("remove pkg/deep/.env", "rename pkg/deep", "rename pkg", "rename .git"),
                *("read .env", "read conf/a.pem", "read locked/.env", "write vendor/.git/config"),
                *("write .github/workflows/ci.yml", "rename .github", "write rules.toml"),
                "write .vscode/settings.json",
            ],
            can=["write pkg/code.py", "rename pkg/code.py", "read .github/workflows/ci.yml"],
        )
        put(project.root, "pkg/later/.env.local")
        await check(agent, cannot=["read pkg/later/.env.local"])
    (project.root / "locked").chmod(0o700)


async def test_only_src_leaves_build_folders_writable_and_reports_what_slips_through(project):
    project.commit({"src/a.py": "", "docs/a.md": "", ".gitignore": "made/\ndata/\n.coverage\n*.db"})
    put(project.root, "made/a", "docs/made/a", "data/a", ".coverage", "local.db", "src/gen/a")
    rules = ONLY_SRC["more"] + '\n[[deny]]\ncategory = "write"\npaths = ["data/", "src/gen/"]'
    async with project.agent(any_command(project, **ONLY_SRC | {"more": rules})) as agent:
        text = await check(
            agent,
            can=["write made/a", "write docs/made/a", "write .coverage", "write stray"],
            cannot=["write data/a", "write local.db", "write src/gen/a", "write .gitignore"],
        )
    assert "does not allow these changes, which are still there: stray." in text
    assert (project.root / "stray").exists()


async def test_paths_that_may_not_be_read_are_hidden(project):
    put(project.root, "hr/pay.csv", "hr/open/a", "notes.txt", "private/a", "src/a")
    rule = '[[deny]]\ncategory = "read"\npaths = ["hr/", "!hr/open/", "*.txt", "private/"]'
    async with project.agent(any_command(project, rule)) as agent:
        await check(
            agent,
            cannot=["read hr/pay.csv", "read notes.txt", "read private", "write private/b"],
            can=["read hr/open/a", "write src/a"],
        )


async def test_a_policy_that_never_writes_gets_a_read_only_root(project):
    put(project.root, "a", ".env")
    async with project.agent(any_command(project, extends="read-only")) as agent:
        await check(
            agent, cannot=["write a", "write new", "read .env"], can=["read a", "write /tmp/own"]
        )


async def test_the_policy_can_open_paths_secrets_and_the_network(project, home, listener):
    put(project.root, ".env", ".env.test")
    put(home, ".npmrc", ".netrc", "store/a", "elsewhere/a")
    (project.root / "out").symlink_to(home / "elsewhere")
    policy = any_command(
        project,
        '[[allow]]\ncommands = ["python ..."]\nnetwork = true',
        sandbox='readable = ["~/.npmrc"]\nshow_secrets = [".env.test"]\n'
        'writable = ["~/store", "~/.local", "out"]',
    )
    async with project.agent(policy) as agent:
        await check(
            agent,
            can=["read .env.test", f"read {home}/.npmrc", f"write {home}/store/a"],
            cannot=[
                *("read .env", "write .env.test", f"read {home}/.netrc", "write out/a"),
                f"read {database()}",
            ],
        )
        await check(agent, can=[f"connect {listener}"])
        await agent.fails("denied", "fs_read", path=".env.test")


async def test_sockets_of_agents_and_daemons_are_covered(project, home, monkeypatch):
    monkeypatch.chdir(home)  # a socket's path has to be short
    monkeypatch.setenv("SSH_AUTH_SOCK", str(home / "agent"))
    (home / ".docker").mkdir()
    with socket.socket(socket.AF_UNIX) as one, socket.socket(socket.AF_UNIX) as other:
        for server, path in ((one, "agent"), (other, ".docker/s")):
            server.bind(path)
            server.listen()
        attempts = ["connect ../home/agent", "connect ../home/.docker/s"]
        for mode, outcome in (("off", "can"), ("required", "cannot")):
            async with project.agent(any_command(project, mode=mode)) as agent:
                await check(agent, **{outcome: attempts})


async def test_temporary_files_are_private_and_the_cache_lasts(project):
    put(project.root.parent, "sibling")
    policy = any_command(project)
    async with project.agent(policy) as agent:
        await agent.ok("cmd_run", argv=sh('echo a > "$XDG_CACHE_HOME/kept"; echo b > $TMPDIR/own'))
    async with project.agent(policy) as agent:
        text = await agent.ok("cmd_run", argv=sh('cat "$XDG_CACHE_HOME/kept"; ! test -e /tmp/own'))
        assert text == "Exit code 0.\na"


async def test_a_failure_names_the_key_to_change(project, home, listener):
    put(project.root, ".env")
    put(home, ".aws/config")
    async with project.agent(any_command(project)) as agent:
        for argv, key in [
            (["touch", f"{home}/a"], "sandbox.writable"),
            (["cat", f"{home}/.aws/config"], "sandbox.readable"),
            (sh("test -s .env || { echo .env is empty; exit 1; }"), "sandbox.show_secrets"),
            (
                python(f"import socket; socket.create_connection(('127.0.0.1', {listener}))"),
                "sandbox.forward",
            ),
        ]:
            assert key in await agent.fails("failed", "cmd_run", argv=argv)
        assert "sandbox" not in await agent.fails("failed", "cmd_run", argv=["cat", "missing"])
        refused = sh("echo cannot reach /var/run/docker.sock; exit 1")
        assert "sandbox.forward" not in await agent.fails("failed", "cmd_run", argv=refused)
        in_cache = sh('cat "$XDG_CACHE_HOME/missing"')
        assert "The sandbox" not in await agent.fails("failed", "cmd_run", argv=in_cache)


async def test_a_hook_installer_that_fails_quietly_is_pointed_out(project):
    project.commit({"a": ""})
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=sh("git config core.hooksPath .husky/_; true"))
    assert "they will not run until the user" in text


async def test_new_self_running_files_are_moved_to_the_byte_store(project):
    project.commit({"src/a": "", ".gitignore": ".vscode/"})
    making = (
        "mkdir -p .vscode .github/workflows; echo 1 > .vscode/tasks.json; echo 2 > src/.mcp.json;"
        "echo 3 > .github/workflows/x.yml; ln -s src .claude; git init -q --template= src; echo>ok"
    )
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=sh(making))
    named = ".claude, .github/workflows, .vscode, src/.mcp.json"
    assert f"run by themselves: {named}, and 1 that the policy hides." in text
    moved = [*named.split(", "), "src/.git/config"]
    assert not any(os.path.lexists(project.root / path) for path in moved)
    assert ("quarantine", ".vscode/tasks.json", b"1\n", None) in recorded()
    assert [row[1] for row in recorded() if row[0] == "command"] == [".github", "ok"]


async def test_a_linked_worktree_has_git_but_not_the_main_checkouts_secrets(project):
    project.commit({"a": "", ".gitignore": ".env"}, "The first")
    put(project.root, ".env")
    linked = Project(project.root.with_name("linked"))
    project.git("worktree", "add", str(linked.root))
    async with linked.agent(any_command(linked)) as agent:
        assert "The first" in await agent.ok("cmd_run", argv=["git", "log", "--oneline"])
        denied = [f"read {project.root}/.env", "write .git", f"write {project.root}/.git/config"]
        assert "Changed while it ran: a." in await check(agent, cannot=denied, can=["write a"])


async def test_a_subfolder_of_a_repository_reads_the_rest_but_for_its_secrets(project):
    part = Project(project.root / "part")
    project.commit({"part/a": "old", "sibling": "s", ".env": "k"}, "The first")
    async with part.agent(any_command(part)) as agent:
        assert "The first" in await agent.ok("cmd_run", argv=["git", "log", "--oneline"])
        await check(
            agent, cannot=["read ../.env", "write ../sibling"], can=["read ../sibling", "write a"]
        )
    assert recorded() == [("command", "a", b"old", b"oldx")]


_LOOPBACK_TEST = """
import socket

def test_a_server_of_its_own(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).sendall(b"hi")
        assert server.accept()[0].recv(2) == b"hi"
"""
_PROJECTS = {
    "pytest": ({"pytest.ini": "", "test_it.py": _LOOPBACK_TEST}, ["pytest"], "1 passed"),
    "npm": (
        {
            "package.json": '{"scripts": {"test": "node --test"}}',
            "a.test.js": 'require("node:test")("adds", () => require("assert").equal(1 + 1, 2))',
        },
        ["npm", "test"],
        "pass 1",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[lib]\ndoctest = false',
            "src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, 2) }",
        },
        ["cargo", "test"],
        "1 passed",
    ),
}


@pytest.mark.parametrize("tool", _PROJECTS)
async def test_real_checks_pass_without_asking(project, tool, monkeypatch):
    if CARGO:
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(CARGO).parent}")
        monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    files, argv, passed = _PROJECTS[tool]
    project.commit(files | {".gitignore": "target/\n"})
    async with project.agent("coding") as agent:
        assert passed in await agent.ok("cmd_run", argv=argv)


@pytest.mark.parametrize(
    ("fake", "reason"),
    [
        (None, "not installed"),
        ("echo 'bwrap: No permissions' >&2; exit 1", "No permissions"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "did not confine"),
    ],
)
async def test_a_sandbox_counts_only_after_its_self_test(project, home, monkeypatch, fake, reason):
    project.write({"Makefile": "test:\n\ttrue\n", "bin/bwrap": "#!/bin/sh\necho ran"})
    (project.root / "bin/bwrap").chmod(0o755)
    if fake:
        (home / "bwrap").write_text(f"#!/bin/sh\n{fake}\n")
        (home / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin:{home}")
    with pytest.raises(BridgeError, match=f"requires a sandbox.*{reason}"):
        async with project.agent(any_command(project, mode="required")):
            pass
    (home / "make").symlink_to("/bin/true")
    async with project.agent("coding") as agent:
        assert "needs approval" in await agent.fails("denied", "cmd_run", argv=["make", "test"])


async def test_a_wrapped_harness_sees_only_its_own_folder(project, home):
    put(project.root, "code.py")
    put(home, "state/ledger", "state/runs/own/a", "state/runs/other/a", "login")
    own = home / "state/runs/own"
    can = [f"write {own}/a", f"write {home}/login"]
    cannot = [f"read {project.root}", f"write {project.root}/new", f"read {home}/state/ledger"]
    cannot += [f"read {home}/state/runs/other/a", f"unmount {project.root}"]
    argv = hide_folders(
        await find_mechanism(project.root),
        [*python(ATTEMPTS), *cannot, *can],
        cwd=own,
        hidden=[project.root, home / "state"],
        kept=[own],
    )
    assert json.loads((await run_program(argv, cwd=own, env=os.environ)).stdout) == can


async def test_a_program_of_ours_can_be_given_more_to_write(project, home):
    state_folder().mkdir(parents=True)
    put(state_folder(), "index/a", "other")
    sandbox = await open_sandbox(project.root, load_policy(project.root, "coding"), state_folder())
    index, other = state_folder() / "index/a", state_folder() / "other"
    done = await sandbox.run(
        sh(f'echo "$WORD" > {index}; test -e {other}'),
        cwd=project.root,
        env={"WORD": "new"},
        writable=[index.parent],
    )
    assert (done.code, index.read_text()) == (1, "new\n")


async def test_a_virtual_environment_under_tmp_works_and_no_link_uncovers_more(project, tmp_path):
    subprocess.run(["python", "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    put(tmp_path, "private/a")
    (project.root / ".venv").symlink_to(tmp_path / "env")
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/.bin").symlink_to(tmp_path / "private")
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=python("import sys; print(sys.prefix)"))
        assert text.endswith(f"{project.root}/.venv")
        if tmp_path.is_relative_to("/tmp"):
            await check(agent, cannot=[f"read {tmp_path}/private/a"])


@pytest.mark.parametrize("place", [".venv", "../env"])
async def test_a_script_finds_the_interpreter_that_its_environment_links_to(
    project, tmp_path, monkeypatch, place
):
    programs = (project.root / place / "bin").resolve()
    for folder in (programs, tmp_path / "base/bin", tmp_path / "base/lib"):
        folder.mkdir(parents=True)
    (tmp_path / "base/bin/python").write_text("#!/bin/sh\necho linked")
    (tmp_path / "base/bin/python").chmod(0o755)
    (programs / "python").symlink_to(tmp_path / "base/bin/python")
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    async with project.agent(any_command(project)) as agent:
        assert (await agent.ok("cmd_run", argv=sh("python -V"))).endswith("\nlinked")


async def test_the_user_can_bring_back_what_was_taken_away(project):
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=sh("echo wanted > .mcp.json"))
        await agent.call("run_undo", paths=[".mcp.json"])
        assert not (project.root / ".mcp.json").exists()
    project.harness("undo", "--path", ".mcp.json")
    assert project.read(".mcp.json") == "wanted\n"


async def test_caches_that_ignore_themselves_stay_writable_under_only_src(project):
    project.commit({"src/a.py": "import os\n", "mypy.ini": "[mypy]", "own/.gitignore": "*"})
    async with project.agent(any_command(project, **ONLY_SRC)) as agent:
        caches = [".mypy_cache", ".ruff_cache", ".pytest_cache"]
        project.write({f"{cache}/.gitignore": "# Made by the tool.\n*\n" for cache in caches})
        await check(agent, can=[f"write {cache}/new" for cache in caches], cannot=["write own/new"])


async def test_what_a_command_could_not_have_written_is_left_to_the_user(project):
    project.commit({"src/a.py": "a\n", "docs/a.md": "d\n", "README.md": "r\n"})
    waiting = sh("echo b > src/a.py; until test -e src/go; do sleep 0.02; done")
    mine = {"docs/a.md": "mine\n", "README.md": "mine\n", "docs/.vscode/settings.json": "{}"}

    async def type_meanwhile():
        await anyio.to_thread.run_sync(wait_until, lambda: project.read("src/a.py") == "b\n")
        project.write(mine | {"src/go": ""})

    policy = any_command(project, **ONLY_SRC)
    async with project.agent(policy) as agent, anyio.create_task_group() as tasks:
        tasks.start_soon(type_meanwhile)
        text = await agent.ok("cmd_run", argv=waiting)
    assert text == "Exit code 0.\n[Changed while it ran: src/a.py, src/go.]"
    project.harness("undo")
    assert {path: project.read(path) for path in [*mine, "src/a.py"]} == mine | {"src/a.py": "a\n"}


async def test_nothing_is_taken_from_a_root_that_commands_cannot_write(project):
    async with project.agent(any_command(project, extends="read-only")) as agent:
        job = job_of(await agent.ok("cmd_run", argv=["sleep", "60"], background=True))
        project.write({".idea/workspace.xml": "mine", "notes.txt": "mine"})
        assert await agent.ok("cmd_stop", id=job) == "Stopped."
    assert (project.read(".idea/workspace.xml"), recorded()) == ("mine", [])


async def test_the_environment_that_the_bridge_runs_from_is_protected(project, monkeypatch):
    package = "api/.venv/lib/site-packages/gate.py"
    project.commit({"src/a": "", "api/b": "", ".gitignore": ".venv/"})
    put(project.root, package)
    monkeypatch.setattr("sys.prefix", str(project.root / "api/.venv"))
    for policy in ({}, ONLY_SRC):
        async with project.agent(any_command(project, **policy)) as agent:
            await check(agent, cannot=[f"write {package}"], can=[f"read {package}"])
    async with project.agent("coding") as agent:
        planted = "api/.venv/lib/site-packages/new.pth"
        assert "(bridge)" in await agent.fails("denied", "fs_write", path=planted, content="")


async def test_what_the_user_moves_during_a_command_is_not_taken_for_new(project):
    project.commit({"lib/.vscode/settings.json": "mine", "lib/a": ""})
    project.git("init", "lib")
    async with project.agent(any_command(project)) as agent:
        job = job_of(await agent.ok("cmd_run", argv=["sleep", "60"], background=True))
        (project.root / "lib").rename(project.root / "core")
        assert "byte store" not in await agent.ok("cmd_stop", id=job)
    assert project.read("core/.vscode/settings.json") == "mine"
    assert "[core]" in project.read("core/.git/config")


async def test_the_user_hears_of_what_is_taken_when_the_model_no_longer_listens(project, caplog):
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=["sleep", "60"], background=True)
        project.write({".idea/workspace.xml": "mine"})
    (advice,) = re.findall(r"`harness (undo .*)`", caplog.text)
    project.harness(*shlex.split(advice))
    assert project.read(".idea/workspace.xml") == "mine"


async def test_a_grant_that_was_given_in_a_sandbox_does_not_hold_without_one(project):
    person = Person(Answer.allow("always"))
    async with project.agent("coding", approver=person) as agent:
        await agent.ok("cmd_run", argv=["true"])
    assert person.requests[0].remembers == ("command true (in any folder)",)
    async with project.agent("coding") as agent:
        await agent.ok("cmd_run", argv=["true"])
    async with project.agent(project.policy('extends = "coding"\nsandbox.mode = "off"')) as agent:
        assert "needs approval" in await agent.fails("denied", "cmd_run", argv=["true"])
