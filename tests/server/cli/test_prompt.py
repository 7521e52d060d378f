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
        await run_sync(terminal.expect, "\n? ", 30)
        for text, keys in zip(steps[::2], steps[1::2], strict=True):
            await run_sync(terminal.expect, text, 30)
            terminal.type(keys)
        return await result


async def test_each_way_to_answer(project):
    async with watching(project) as (agent, terminal):

        def write(path):
            return agent.call("fs_write", path=path, content="x\n")

        await converse(terminal, write("once"), "Allow?", "\rwhat\r", "Allow?", "y")
        await converse(terminal, write("run"), "or always: write run", "", "Allow?", "r")
        await converse(terminal, write("ever"), "Allow?", "A")
        await converse(
            terminal, write("src/a"), "for this run: write src/", "", "Allow?", "folder\n"
        )
        await write("src/b")
        denied = await converse(
            terminal, write("no"), "Allow?", "n", "Reason", "Not now\x17today.\r"
        )
        assert "Not today." in denied
        assert "error[denied]" in await converse(terminal, write("eof"), "Allow?", "\x04")
        guarded = ("Allow?  [y]es  [n]o", "a", "ignored", "", "Allow?", "\x1b")
        assert "error[denied]" in await converse(terminal, write(".mcp.json"), *guarded)
        ask = {"question": "Which?", "choices": ["red", "blue"]}
        for keys, reply in {"2": "blue", "2 teal\r": "2 teal"}.items():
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
            (request,) = await waiting(project)
            second = agent.fails("denied", "fs_write", path="second", content="x")
            await harness(project, "deny", request["id"])
            await first
        await run_sync(terminal.expect, "Withdrawn")
        terminal.type("y\n")
        steps = ("write second", "", "Allow?", "n\n", "Reason", "\n")
        await converse(terminal, second, *steps)
    assert project.tree() == {}


async def test_a_long_change_is_scrolled_to_its_end_before_it_can_be_allowed(project):
    content = "def first(): ...\n" + "\n" * 100 + "last\n"
    async with watching(project, rows=24) as (agent, terminal):
        async with meanwhile(agent.ok("fs_write", path="a.py", content=content)) as call:
            await run_sync(terminal.see, "more lines")
            assert b"\a" in terminal.raw
            row = terminal.lines.index("  │ +def first(): ...")
            assert [terminal.screen.buffer[row][x].fg for x in (4, 5)] == ["green", "magenta"]
            await run_sync(
                terminal.see,
                lambda: terminal.screen.buffer[23][terminal.lines[23].index("[n]")].bold,
            )
            terminal.type("y\r?")
            await run_sync(terminal.see, "Typing is ignored")
            assert "Allow?" not in terminal.text
            assert project.tree() == {}
            terminal.type("\x1b[F")
            await run_sync(terminal.see, "Allow?")
            assert "  │ +last" in terminal.lines
            terminal.type("\x1b[H")
            await run_sync(terminal.see, "+def first")
            terminal.type("y")
            await call
        assert project.read("a.py") == content


@pytest.mark.parametrize(
    "keys", ["yes please\r", "\x1b[200~y\x1b[201~", "\x1b[?2026;2$y", "yy", "and\r"]
)
async def test_a_key_that_does_not_stand_alone_answers_nothing(project, keys):
    async with watching(project) as (agent, terminal):
        call = agent.fails("denied", "fs_write", path="a", content="x")
        await converse(terminal, call, "Allow?", keys, "Typing is ignored", "", "Allow?", "\x04")
    assert project.tree() == {}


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
