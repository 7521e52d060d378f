"""cmd_run, cmd_poll and cmd_stop: words, output and lifetime."""

import json
import os
import random
import re
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth

from harness_bridge import Answer
from tests.support.commands import (
    BOTH_MODES,
    any_command,
    job_of,
    needs_sandbox,
    python,
    sh,
    sleepers,
)
from tests.support.project import HARNESS, Agent
from tests.support.waiting import wait_until

_NUMBERS = iter(range(1, 1000))


@pytest.fixture
def nap():
    """An argument for `sleep` that no other process has."""
    seconds = f"300.{os.getpid()}{next(_NUMBERS):03}"
    yield seconds
    for process in sleepers(seconds):
        os.kill(process, signal.SIGKILL)


def family(nap):
    """Three sleepers: a child, an orphan in a session of its own, and the program itself."""
    return sh(f"sleep {nap} & (setsid sleep {nap} &); exec sleep {nap}")


async def until(condition):
    await anyio.to_thread.run_sync(wait_until, condition)


def script(project, name, text):
    project.write({name: f"#!/bin/sh\n{text}\n"})
    (project.root / name).chmod(0o755)


@asynccontextmanager
async def server_process(project, policy):
    argv = [HARNESS, "serve", "--http", "--root", project.root, "--policy", policy]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = json.loads(server.stdout.readline())
            async with Client(address["url"], auth=BearerAuth(address["token"])) as client:
                yield server, Agent(client)
        finally:
            server.kill()


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_command_gets_its_words_its_folder_and_no_input(project, mode):
    project.write({"sub/file": ""})
    script(project, "broken", "")
    project.write({"broken": "#!/no/such/interpreter\n"})
    async with project.agent(any_command(project, mode=mode)) as agent:
        words = ["$HOME", "a b", "*", ";", "`id`"]
        text = await agent.ok("cmd_run", argv=["printf", "<%s>", *words])
        assert text == "Exit code 0.\n<$HOME><a b><*><;><`id`>"
        assert await agent.ok("cmd_run", argv=["cat"]) == "Exit code 0."
        assert (await agent.ok("cmd_run", argv=["pwd"], cwd="sub")).endswith(f"{project.root}/sub")
        text = await agent.fails("failed", "cmd_run", argv=sh("echo out; echo err >&2; exit 3"))
        assert text == "error[failed]: Exit code 3.\nout\nerr"
        assert "Exit code 139" in await agent.fails("failed", "cmd_run", argv=sh("kill -11 $$"))
        assert await agent.ok("cmd_run", argv=sh("yes | head -1")) == "Exit code 0.\ny"
        assert "No such file" in await agent.fails("failed", "cmd_run", argv=["./broken"])


async def test_the_environment_is_scrubbed_and_only_the_policy_adds_to_it(project, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "made-up")
    monkeypatch.setenv("WANTED", "passed")
    policy = any_command(project, '[commands]\npass_env = ["WANTED"]\nenv = { FIXED = "set" }')
    async with project.agent(policy) as agent:
        lines = (await agent.ok("cmd_run", argv=["env"])).splitlines()
        assert {"WANTED=passed", "FIXED=set"} <= set(lines)
        assert "made-up" not in "".join(lines)
        await agent.fails("denied", "cmd_run", argv=["env"], env={"A": "1"})


async def test_bad_input_is_told_the_right_form(project):
    project.write({"file": ""})
    async with project.agent(project.policy('[[allow]]\ncommands = ["ls ...", "nil"]')) as agent:
        for code, arguments, advice in [
            ("invalid", {"argv": ["ls -l 'a b'"]}, '["ls", "-l", "a b"]'),
            ("invalid", {"argv": "ls -l; ls"}, '["ls", "-l"]'),
            ("invalid", {"argv": ["ls -l|wc"]}, '["ls", "-l"]. No shell'),
            ("invalid", {"argv": ["ls", "|", "ls"]}, "a call of its own"),
            ("invalid", {"argv": ["ls", "2>&1"]}, "No shell"),
            ("invalid", {"argv": ["cd", "x", "&&", "ls"]}, "cwd"),
            ("invalid", {"argv": ["A=1", "ls"]}, "commands.env"),
            ("invalid", {"argv": ["ls", "a\0"]}, "NUL"),
            ("invalid", {"argv": [""]}, "empty"),
            ("invalid", {"argv": []}, "argv"),
            ("too_large", {"argv": ["ls", "x" * 3_000_000]}, "too long"),
            ("outside_root", {"argv": ["ls"], "cwd": ".."}, "inside"),
            ("not_found", {"argv": ["ls"], "cwd": "file"}, "not a folder"),
            ("not_found", {"argv": ["nil"]}, "commands.search_path"),
            ("denied", {"argv": ["rm", "file"]}, "ls ..."),
        ]:
            assert advice in await agent.fails(code, "cmd_run", **arguments)
        await agent.fails("not_found", "cmd_poll", id=99)
        await agent.fails("not_found", "cmd_stop", id=1)
        assert await agent.ok("cmd_run", argv=["ls"]) == "Exit code 0.\nfile"


async def test_a_rule_names_the_same_program_from_every_folder(project):
    for name in ("check.sh", "sub/check.sh", "scripts/ok", ".venv/bin/tool", "sub/.venv/bin/tool"):
        script(project, name, f"echo {name}")
    rule = '[[allow]]\ncommands = ["./check.sh", "./scripts/*", "tool"]'
    policy = project.policy(f'extends = "ask"\n{rule}')
    async with project.agent(policy) as agent:
        for argv, cwd, ran in [
            ("./check.sh", ".", "check.sh"),
            ("../check.sh", "sub", "check.sh"),
            ("./ok", "scripts", "scripts/ok"),
            ("tool", "sub", ".venv/bin/tool"),
        ]:
            assert await agent.ok("cmd_run", argv=[argv], cwd=cwd) == f"Exit code 0.\n{ran}"
        assert "./sub/check.sh" in await agent.fails(
            "denied", "cmd_run", argv=["./check.sh"], cwd="sub"
        )
        await agent.fails("denied", "cmd_run", argv=["./scripts/../sub/check.sh"])


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_an_approval_shows_the_program_and_its_reach(project, mode):
    script(project, ".venv/bin/git", "echo ran")
    previews = []

    async def refuse(request):
        previews.append(request.preview)
        return Answer.deny()

    policy = any_command(project, '[[ask]]\ncommands = ["git push ..."]', mode=mode)
    async with project.agent(policy, approver=refuse) as agent:
        await agent.fails("denied", "cmd_run", argv=["git", "-C", ".", "push"])
    (preview,) = previews
    assert f"$ {project.root}/.venv/bin/git -C . push\nin {project.root}" in preview
    assert ("no sandbox" if mode == "off" else "paths that the policy asks about") in preview


async def test_long_output_is_cut_in_the_middle_and_can_be_paged_through(project):
    chance = random.Random(5)
    lines = [f"{n} " + "é😀x" * chance.choice([0, 0, 0, 0, 3, 9]) for n in range(6000)]
    lines[3000] = "😀" * 20_000
    project.write({"long.txt": "\n".join(lines), "bytes": b"\xff" * 20_000})
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=["cat", "long.txt"])
        assert text.startswith(f"Exit code 0.\n{lines[0]}\n")
        assert text.endswith(lines[-1])
        job, pages, offset = int(re.search(r"not shown.*id=(\d+)", text)[1]), [], 0
        while offset is not None:
            text = (await agent.ok("cmd_poll", id=job, offset=offset)).partition("\n")[2]
            more = re.search(r"\n\[[\d,]+ bytes are not shown.*offset=(\d+)\.\]$", text)
            pages.append(text[: more.start()] if more else text)
            offset = more and int(more[1])
        assert "".join(pages) == "\n".join(lines)
        await agent.fails("invalid", "cmd_poll", id=job, offset=10**9)
        assert "bytes are not shown" in await agent.ok("cmd_run", argv=["cat", "bytes"])
        drawn = ["printf", r"\033[31mred\033[0m\r\n10%%\r100%%\n"]
        assert await agent.ok("cmd_run", argv=drawn) == "Exit code 0.\nred\n100%"


async def test_a_gigabyte_of_output_leaves_the_server_small(project):
    async with server_process(project, any_command(project)) as (server, agent):
        text = await agent.ok("cmd_run", argv=sh("yes 0123456789 | head -c 1G; echo the end"))
        if text.startswith("Still running"):
            text = await agent.ok("cmd_poll", id=job_of(text), wait_s=45)
        assert text.endswith("the end")
        assert "Only the first 67,108,864 bytes and the end are kept" in text
        assert "0123456789" in await agent.ok("cmd_poll", id=1, offset=60_000_000)
        assert "offset=1073" in await agent.ok("cmd_poll", id=1, offset=500_000_000)
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())
        assert int(peak[1]) < 150_000


async def test_a_slow_command_reports_progress_and_goes_on_in_the_background(project):
    waiting = sh("echo first; until test -e go; do sleep 0.02; done; echo second; exit 4")
    heard = []

    async def hear(progress, total, message):
        heard.append(message)

    async with project.agent(any_command(project), call_budget=2.5) as agent:
        result = await agent.client.call_tool("cmd_run", {"argv": waiting}, progress_callback=hear)
        assert result.content[0].text.endswith("\nfirst")
        assert heard[-1].endswith("s: first")
        job = job_of(result.content[0].text)
        assert "first" not in await agent.ok("cmd_poll", id=job)
        project.write({"go": ""})
        text = await agent.fails("failed", "cmd_poll", id=job, wait_s=30)
        assert text.startswith("error[failed]: Exit code 4.\nsecond")
        assert "ended already. Exit code 4" in await agent.ok("cmd_stop", id=job)


async def test_a_timeout_within_the_budget_gives_an_outcome_despite_a_slow_approval(project):
    async def approve(request):
        await anyio.sleep(0.6)
        return Answer.allow()

    async with project.agent("coding", approver=approve, call_budget=1.5) as agent:
        await agent.fails("timeout", "cmd_run", argv=["sleep", "30"], timeout_s=1.3)


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_every_ending_ends_the_whole_tree(project, mode, nap):
    async with project.agent(any_command(project, mode=mode)) as agent:
        leaving = sh(f"sleep {nap} & setsid sleep {nap} & sleep 0.1; echo done")
        assert await agent.ok("cmd_run", argv=leaving) == "Exit code 0.\ndone"
        assert not sleepers(nap)

        await agent.fails("timeout", "cmd_run", argv=family(nap), timeout_s=0.4)
        await until(lambda: not sleepers(nap))

        job = job_of(await agent.ok("cmd_run", argv=family(nap), background=True))
        await until(lambda: len(sleepers(nap)) == 3)
        assert await agent.ok("cmd_stop", id=job) == "Stopped."
        await until(lambda: not sleepers(nap))

        async with anyio.create_task_group() as call:
            call.start_soon(agent.client.call_tool, "cmd_run", {"argv": family(nap)})
            await until(lambda: len(sleepers(nap)) == 3)
            call.cancel_scope.cancel()
        await until(lambda: not sleepers(nap))

        await agent.ok("cmd_run", argv=family(nap), background=True)
        await until(lambda: len(sleepers(nap)) == 3)
    await until(lambda: not sleepers(nap))


async def test_a_command_does_not_outlive_the_client(project, nap):
    async with project.stdio_agent("--policy", any_command(project)) as agent:
        assert await agent.ok("cmd_run", argv=["cat"]) == "Exit code 0."
        await agent.ok("cmd_run", argv=family(nap), background=True)
        await until(lambda: len(sleepers(nap)) == 3)
    await until(lambda: not sleepers(nap))


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_command_does_not_outlive_a_killed_server(project, mode, nap):
    async with server_process(project, any_command(project, mode=mode)) as (server, agent):
        await agent.ok("cmd_run", argv=family(nap), background=True)
        await until(lambda: len(sleepers(nap)) == 3)
        server.kill()
        await until(lambda: not sleepers(nap))


_HOST = """
import anyio, json, os, pathlib, sys
from harness_tools.process.spawning import spawn
from harness_tools.sandbox import find_mechanism, hide_folders

async def main(kind, argv, here=pathlib.Path.cwd()):
    mechanism = await find_mechanism(here) if kind == "wrapped" else "none"
    if kind != "plain":
        argv = hide_folders(mechanism, argv, cwd=here, hidden=[])
    async with spawn(argv, cwd=here, env=os.environ):
        await anyio.sleep_forever()

anyio.run(main, sys.argv[1], json.loads(sys.argv[2]))
"""


@pytest.mark.parametrize("kind", ["plain", "kept", pytest.param("wrapped", marks=needs_sandbox)])
def test_no_other_program_outlives_its_killed_host(project, kind, nap):
    argv = sh(f"sleep {nap} & sleep {nap} & sleep {nap}") if kind == "plain" else family(nap)
    host_argv = [sys.executable, "-c", _HOST, kind, json.dumps(argv)]
    with subprocess.Popen(host_argv, cwd=project.root) as host:
        try:
            wait_until(lambda: len(sleepers(nap)) == 3)
        finally:
            host.kill()
    wait_until(lambda: not sleepers(nap))


async def test_the_tools_fit_their_share_of_the_list(project):
    async with project.agent(any_command(project)) as agent:
        tools = (await agent.client.list_tools()).tools
        assert await agent.ok("cmd_run", argv=python("print(1)")) == "Exit code 0.\n1"
    ours = [tool for tool in tools if tool.name.startswith(("cmd_", "project_"))]
    ours = [tool for tool in ours if tool.name != "project_remember"]  # it runs no command
    assert len(ours) == 5
    assert sum(len(t.model_dump_json(by_alias=True, exclude_none=True)) for t in ours) < 3_100
