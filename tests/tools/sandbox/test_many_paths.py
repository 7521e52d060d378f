"""The sandbox with more protected paths than bubblewrap can mount by itself."""

import os
import shutil
from pathlib import Path

import anyio
import pytest

from harness_bridge.base.locations import state_folder
from harness_policy import load_policy
from harness_tools.process.spawning import run_program, spawn
from harness_tools.sandbox import open_sandbox
from harness_tools.sandbox.bubblewrap import FEW_LAYERS, MAX_LAYERS
from tests.support.attempts import check, put
from tests.support.commands import any_command, job_of, needs_sandbox, sh, sleepers
from tests.support.users import unprivileged_agent
from tests.support.waiting import wait_until

pytestmark = needs_sandbox

CROWD = [f"crowd/.env.{n}" for n in range(FEW_LAYERS + 1)]


@pytest.fixture(params=["whoever runs the tests", "not root"])
def agent_for(request, project):
    if request.param == "not root":
        return lambda policy: unprivileged_agent(project, policy)
    return project.agent


async def confined(project, argv):
    state_folder().mkdir(parents=True, exist_ok=True)
    sandbox = await open_sandbox(project.root, load_policy(project.root, "coding"), state_folder())
    return await sandbox.confine(argv, cwd=project.root)


@pytest.mark.parametrize("pattern", ["conf/.env.{}", "part{}/.env"])
async def test_thousands_of_secrets_are_all_hidden(project, agent_for, pattern):
    secrets = [pattern.format(n) for n in range(2_000)]
    put(project.root, *secrets, "open.txt")
    last, folder = secrets[-1], os.path.dirname(secrets[-1])
    async with agent_for(any_command(project, mode="required")) as agent:
        text = await agent.ok("cmd_run", argv=["cat", *secrets, "open.txt"])
        assert text == "Exit code 0.\nmade-up"
        await check(
            agent,
            cannot=[
                *(f"{verb} {last}" for verb in ("unmount", "write", "rename", "remove", "link")),
                *(f"unmount {folder}", f"rename {folder}", f"unmount {project.root}"),
                *(f"read {way}/{last}" for way in (".", project.root, "/proc/1/cwd")),
                f"read /proc/1/root{project.root}/{last}",
            ],
            can=[f"write {folder}/new"],
        )
        inside = await agent.ok("cmd_run", argv=["cat", os.path.basename(last)], cwd=folder)
        assert inside == "Exit code 0."
    assert {project.read(secret) for secret in secrets} == {"made-up\n"}
    assert str(project.root) not in Path("/proc/self/mountinfo").read_text()


_SURVEY = """
grep -E '^(Cap|Uid|Gid|Groups|NoNewPrivs|Sig(Ign|Blk)|Umask)' /proc/self/status
cat /proc/self/uid_map; cut -d: -f1 /proc/net/dev; echo /proc/[0-9]*; ls /proc/self/fd /dev
env | sort | sed -E 's/(1:|Port=)[0-9]+/PORT/g'
 unshare --user true 2>/dev/null || echo no nesting
test -w /proc/sys/kernel/hostname || echo no settings
find . -path ./crowd -prune -o -path ./.git/'*' -prune -o -printf '%p %y %U' \\
  '(' -type f -printf ' %m %s' -o -true ')' '(' -writable -printf ' writable' -o -true ')' \\
  -printf '\\n' | sort
"""
_MIXED = """
[[deny]]
category = "read"
paths = ["hr/", "!hr/open/", "private/"]
[[deny]]
category = "write"
paths = ["docs/"]
"""


@pytest.mark.parametrize("extends", ["coding", "read-only"])
async def test_a_command_sees_the_same_with_few_and_with_many(
    project, agent_for, monkeypatch, extends
):
    monkeypatch.setenv("LANG", "C")  # in which Python sets LC_CTYPE for itself
    project.commit({"docs/a.md": "a", ".gitignore": "dist/"})
    put(project.root, "docs/dist/a", "docs/deep/.env", "hr/pay", "hr/open/a", "private/a")
    put(project.root, "private/way/to/a", "private/b", "-- odd\n\udce9/.env", "out/a", CROWD[0])
    opened = 'writable = ["out", "private/way/to", "private/b"]'
    policy = any_command(project, _MIXED, mode="required", extends=extends, sandbox=opened)
    async with agent_for(policy) as agent:
        few = await agent.ok("cmd_run", argv=sh(_SURVEY))
        put(project.root, *CROWD)
        assert await agent.ok("cmd_run", argv=sh(_SURVEY)) == few
    assert "CapPrm:\t0000000000000000" in few
    assert "no nesting\nno settings" in few
    lines = {line.split()[0]: line for line in few.splitlines() if line.startswith("./")}
    assert lines["./docs/deep/.env"].endswith(" 0")
    assert lines["./private/way/to/a"].endswith(" 8 writable")
    assert lines["./docs/a.md"].endswith(" 1")
    assert lines["./.gitignore"].endswith("writable") == (extends == "coding")
    assert "./private/a" not in lines


async def test_only_many_paths_cost_an_interpreter(project):
    put(project.root, *CROWD[: FEW_LAYERS - 1])  # their folder is one more
    assert (await confined(project, ["true"])).argv[0] == shutil.which("bwrap")
    put(project.root, *CROWD)
    assert (await confined(project, ["true"])).argv[0] != shutil.which("bwrap")


async def test_the_exit_code_and_the_lifetime_are_kept(project):
    put(project.root, *CROWD)
    nap = f"600.{os.getpid()}"
    async with project.agent(any_command(project)) as agent:
        assert "Exit code 7." in await agent.fails("failed", "cmd_run", argv=sh("exit 7"))
        family = sh(f"setsid sleep {nap} & sleep {nap}")
        job = job_of(await agent.ok("cmd_run", argv=family, background=True))
        await anyio.to_thread.run_sync(wait_until, lambda: len(sleepers(nap)) == 2)
        await agent.ok("cmd_stop", id=job)
        await anyio.to_thread.run_sync(wait_until, lambda: not sleepers(nap))


@pytest.mark.parametrize("link", [False, True])
async def test_no_command_starts_if_a_path_was_moved_after_the_look(project, link):
    put(project.root, *CROWD)
    invocation = await confined(project, sh("echo started; cat moved/.env.0"))
    (project.root / "crowd").rename(project.root / "moved")
    if link:
        (project.root / "crowd").symlink_to("moved")
    done = await run_program(invocation.argv, cwd=project.root, env=invocation.env)
    assert done.code != 0
    assert (done.stdout, done.stderr[:18]) == (b"", b"mounter: 'crowd': ")


async def test_no_command_starts_if_the_mounter_is_killed(project, home):
    put(project.root, *CROWD)
    invocation, real = await confined(project, sh("cat crowd/.env.0 > seen")), shutil.which("bwrap")
    # It leaves out --info-fd, since with no reader that alone would end bubblewrap.
    (home / "killing").write_text(
        "#!/bin/sh\nread -r mounter < /proc/$$/task/$$/children\n"
        f'kill -9 $mounter && shift 2 && exec {real} "$@"\n'
    )
    (home / "killing").chmod(0o755)
    argv = [str(home / "killing") if word == real else word for word in invocation.argv]
    async with spawn(argv, cwd=project.root, env=invocation.env) as process:
        with anyio.move_on_after(1):
            await process.wait()
        assert process.returncode is None
    assert not (project.root / "seen").exists()


async def test_where_the_mounter_fails_bubblewrap_mounts_or_the_command_is_refused(
    project, home, monkeypatch
):
    (home / "bwrap").write_text(
        '#!/bin/sh\n[ "$1" = --info-fd ] && { echo not here >&2; exit 1; }\n'
        f'exec {shutil.which("bwrap")} "$@"\n'
    )
    (home / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    put(project.root, *CROWD)
    async with project.agent(any_command(project, mode="required")) as agent:
        assert await agent.ok("cmd_run", argv=["cat", *CROWD]) == "Exit code 0."
        put(project.root, *(f"part{n}/.env" for n in range(1_500)))
        assert "(not here)" in await agent.fails("too_large", "cmd_run", argv=["true"])


async def test_past_the_limit_a_command_is_refused_until_a_folder_is_named(project):
    put(project.root, "conf/.env")
    for n in range(MAX_LAYERS):
        os.link(project.root / "conf/.env", project.root / f"conf/.env.{n}")
    async with project.agent(any_command(project)) as agent:
        assert "limits are 20,000 paths" in await agent.fails("too_large", "cmd_run", argv=["true"])
    rule = '[[deny]]\ncategory = "read"\npaths = ["conf/"]'
    async with project.agent(any_command(project, rule)) as agent:
        assert await agent.ok("cmd_run", argv=["ls", "conf"]) == "Exit code 0."
