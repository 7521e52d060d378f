"""The prompt and the listings, on a real pseudo-terminal."""

import os
import re
import signal
from contextlib import asynccontextmanager

import pytest
from anyio.to_thread import run_sync
from rich.cells import cell_len

from tests.support.approvals import harness, meanwhile, waiting
from tests.support.terminal import Terminal


@asynccontextmanager
async def watching(project, **options):
    async with project.agent("ask", approver="queue") as agent:
        with Terminal(project, "approve", **options) as terminal:
            yield agent, terminal


async def converse(terminal, call, *steps):
    """Wait for each text and type the keys after it, then return what the call returned."""
    async with meanwhile(call) as result:
        for text, keys in zip(steps[::2], steps[1::2], strict=True):
            await run_sync(terminal.expect, text, 30)
            terminal.type(keys)
        return await result


async def test_each_way_to_answer(project):
    async with watching(project) as (agent, terminal):

        def write(path):
            return agent.call("fs_write", path=path, content="x\n")

        await converse(terminal, write("once"), "Allow?", "\n", "Allow?", "what\n", "Allow?", "y\n")
        await converse(terminal, write("run"), "this run: write run", "", "Allow?", "r\n")
        await converse(terminal, write("ever"), "from now on: write ever", "", "Allow?", "A\n")
        await converse(terminal, write("src/a"), "[f]older", "", "Allow?", "folder\n")
        await write("src/b")
        denied = await converse(terminal, write("no"), "Allow?", "n\n", "Reason", "Not today.\n")
        assert "Not today." in denied
        assert "error[denied]" in await converse(terminal, write("eof"), "Allow?", "\x04")
        guarded = ("Allow? [y/n]", "a\n", "Allow?", "n\n", "Reason", "\n")
        assert "error[denied]" in await converse(terminal, write(".mcp.json"), *guarded)
        ask = {"question": "Which?", "choices": ["red", "blue"]}
        for keys, reply in {"2\n": "blue", "teal\n": "teal"}.items():
            call = agent.ok("user_ask", **ask)
            assert reply in await converse(terminal, call, "2. blue", "", "Answer (", keys)
        assert b"\x1b[32m+x" in terminal.raw
        terminal.process.send_signal(signal.SIGINT)
        assert await run_sync(terminal.exit_code) == 130
    assert set(project.tree()) == {"once", "run", "ever", "src", "src/a", "src/b"}
    remembered = [(grant["subject"], grant["run"] is None) for grant in project.json("grants")]
    assert remembered == [("run", False), ("ever", True), ("src/", False)]


async def test_keys_meant_for_a_withdrawn_prompt_answer_no_other(project):
    async with watching(project) as (agent, terminal):
        async with meanwhile(agent.call("fs_write", path="first", content="x")) as first:
            await run_sync(terminal.expect, "Allow?")
            terminal.type("y")
            (request,) = await waiting(project)
            second = agent.fails("denied", "fs_write", path="second", content="x")
            await harness(project, "deny", request["id"])
            await first
        steps = ("Withdrawn", "y\n", "write second", "", "Allow?", "n\n", "Reason", "\n")
        await converse(terminal, second, *steps)
    assert project.tree() == {}


async def test_a_long_change_is_paged_before_it_can_be_allowed(project):
    content = "first\n" + "\n" * 100 + "last\n"
    async with watching(project) as (agent, terminal):
        async with meanwhile(agent.ok("fs_write", path="a", content=content)) as call:
            await run_sync(terminal.expect, "more lines")
            assert "+first" in terminal.text
            assert len(terminal.text[terminal.text.index("? write a") :].split("\n")) < 40
            terminal.type("y\n")
            await run_sync(terminal.expect, "more lines")
            assert "Allow?" not in terminal.text
            assert project.tree() == {}
            await converse(terminal, call, "", "e\n", "+last", "", "Allow?", "y\n")
        assert project.read("a") == content


@pytest.mark.parametrize("command", ["approvals", "log", "diff"])
async def test_foreign_text_stays_text_and_behind_the_margin(project, command):
    hidden = "\x1b[2K\x1b]0;x\x07\r\x08\x9b\u202e\u200b\u2028\u3164\U000e0041\U000e0100\xa0"
    nasty = f"[bold]{hidden}" + "漢 FORGED" * 12
    policy = project.policy("extends = 'coding'\n[[ask]]\ncategory = 'write'\npaths = ['ask*']")
    async with project.agent(policy, approver="queue", call_budget=0.5) as agent:
        for name in ("a", "ask"):
            await agent.call("fs_write", path=f"{name}{nasty}\nFORGED", content=f"{nasty}\n\tx  \n")
        with Terminal(project, command, columns=30) as terminal:
            assert terminal.exit_code() == 0
    assert {c for c in hidden if not " " <= c <= "~"}.isdisjoint(terminal.text)
    assert "[bold]" in terminal.text
    lines = terminal.text.split("\n")
    assert max(map(cell_len, lines)) <= 30
    forged = [line for line in lines if "FORGED" in line]
    assert len(forged) > 5
    assert all(re.match(r" *[│┆] ", line) for line in forged), terminal.text
    assert command == "log" or "+→   x··" in terminal.text


async def test_a_listing_survives_a_narrow_window_and_an_ascii_locale(project):
    async with project.agent() as agent:
        await agent.ok("fs_write", path="año", content="")
    with Terminal(project, "runs", columns=30) as terminal:
        assert terminal.exit_code() == 0
    assert f"\n{agent.endpoint.run} " in terminal.text
    in_ascii = project.harness("log", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "fs_write a\\xf1o" in in_ascii.stdout
