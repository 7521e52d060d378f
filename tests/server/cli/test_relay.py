"""The relay, between a real pseudo-terminal and a program that sets the harnesses' modes."""

import json
import os
import shlex
import signal
import sys
from contextlib import asynccontextmanager, suppress
from http.client import HTTPException

import pytest
from anyio.to_thread import run_sync
from mcp import Client
from mcp.client.oauth import BearerAuth

from tests.support import full_screen
from tests.support.approvals import harness, meanwhile, waiting
from tests.support.cursor_agent import Connection
from tests.support.project import CHECKOUT, Agent
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until

PROGRAM_MODES = {1002, 1004, 1006, 2004}


@asynccontextmanager
async def relayed(project, tmp_path, screen="alternate"):
    """The program behind the relay, started from a shell with job control."""
    address = tmp_path / "address"
    argv = [sys.executable, "-m", "tests.support.relayed", address]
    argv += [sys.executable, full_screen.__file__, screen, tmp_path / "received"]
    env = {"PYTHONPATH": str(CHECKOUT), "PS1": "shell> ", "ENV": ""}
    with Terminal(project, "-i", program="sh", env=env, columns=80, rows=24) as terminal:
        terminal.type(f"{shlex.join(map(str, argv))}\n")
        await run_sync(terminal.see, "Program at 80x24")
        endpoint = json.loads(address.read_text())
        async with Client(endpoint["url"], auth=BearerAuth(endpoint["token"])) as client:
            yield Agent(client), terminal


def write(agent, path="a.py"):
    return meanwhile(agent.call("fs_write", path=path, content="print(1)\n"))


def keyboard_depth(terminal):
    return sum(terminal.raw.count(b"\x1b[>%du" % n) for n in (0, 1)) - terminal.raw.count(
        b"\x1b[<u"
    )


async def is_fit_for_a_shell(terminal):
    await run_sync(terminal.see, lambda: not terminal.modes and not terminal.is_raw)
    terminal.type("echo $((6 * 7))th\n")
    await run_sync(terminal.see, "42th")
    return not terminal.screen.cursor.hidden and keyboard_depth(terminal) == 0


@pytest.mark.parametrize("screen", ["alternate", "main"])
async def test_a_prompt_covers_the_program_and_gives_it_all_back(project, tmp_path, screen):
    modes = PROGRAM_MODES | ({1049} if screen == "alternate" else set())
    async with relayed(project, tmp_path, screen) as (agent, terminal):
        terminal.type("hé\x03")
        await run_sync(terminal.see, "4 bytes")
        async with write(agent) as call:
            await run_sync(terminal.see, "Allow?")
            assert terminal.lines[0] == "? write a.py"
            assert terminal.modes == {1049, 2004}
            assert keyboard_depth(terminal) == 2
            terminal.type("y")
            await call
        await run_sync(terminal.see, "Program at 80x24")
        assert "Allow?" not in "".join(terminal.lines)
        assert (terminal.modes, keyboard_depth(terminal)) == (modes, 1)
        assert terminal.screen.cursor.hidden
        assert terminal.raw.rindex(b"\x1b[>4;2m") > terminal.raw.rindex(b"\x1b[>4m")

        async with write(agent, "b.py") as call:
            await run_sync(terminal.see, "Allow?")
            terminal.resize(60, 20)
            await run_sync(terminal.see, lambda: any(len(line) == 59 for line in terminal.lines))
            terminal.type("\x03")
            assert "The user interrupted." in await call
        await run_sync(terminal.see, "Program at 60x20")
        terminal.resize(70, 20)
        await run_sync(terminal.see, "Program at 70x20")
        terminal.type(".")
        await run_sync(terminal.see, "5 bytes")
    assert (tmp_path / "received").read_bytes() == "hé\x03.".encode()
    assert set(project.tree()) == {"a.py"}


async def test_a_paste_arrives_whole_and_a_sequence_is_not_cut(project, tmp_path):
    paste = "\x1b[200~" + "y\x1a\r" * 30_000 + "\x1b[201~"
    async with relayed(project, tmp_path) as (agent, terminal):
        async with meanwhile(run_sync(terminal.type, paste)):
            await run_sync(terminal.see, f"{len(paste)} bytes")
        assert (tmp_path / "received").read_bytes() == paste.encode()
        terminal.type("%")
        await run_sync(terminal.see, lambda: 2026 in terminal.modes)
        async with write(agent) as call:
            await run_sync(terminal.see, "Allow?")
            assert 2026 not in terminal.modes
            (request,) = await waiting(project)
            await harness(project, "approve", request["id"])
            await call
        await run_sync(terminal.see, lambda: 2026 in terminal.modes)


async def test_held_output_is_bounded_and_then_shown(project, tmp_path):
    async with relayed(project, tmp_path, "main") as (agent, terminal):
        terminal.type("#")
        await run_sync(terminal.see, "1 bytes")
        async with write(agent) as call:
            await run_sync(terminal.see, "Allow?")
            (tmp_path / "go").touch()
            await run_sync(wait_until, (tmp_path / "flooded-3").exists)
            terminal.type("n")
            await run_sync(terminal.see, "Reason")
            assert not (tmp_path / "flooded-5").exists()
            assert b"\0" not in terminal.raw
            terminal.type("\r")
            await run_sync(terminal.drain_until, b"flood over")
            await call
        assert terminal.raw.count(b"\0") == 16 * 2**20


async def test_ctrl_z_and_fg_with_and_without_a_prompt(project, tmp_path):
    async with relayed(project, tmp_path) as (agent, terminal):
        terminal.type("\x1b[122;5u")
        assert await is_fit_for_a_shell(terminal)
        terminal.type("clear; fg\n")
        await run_sync(terminal.see, "Program at 80x24")
        assert terminal.is_raw
        assert terminal.modes == PROGRAM_MODES | {1049}
        async with write(agent) as call:
            await run_sync(terminal.see, "Allow?")
            terminal.type("\x1a")
            assert await is_fit_for_a_shell(terminal)
            terminal.type("fg\n")
            await run_sync(terminal.see, "Allow?")
            terminal.type("y")
            await call
        await run_sync(terminal.see, "Program at 80x24")
    assert not (tmp_path / "received").exists()


async def test_a_program_that_dies_in_mid_sequence_leaves_a_usable_terminal(project, tmp_path):
    async with relayed(project, tmp_path) as (_, terminal):
        terminal.type("!")
        assert await is_fit_for_a_shell(terminal)


async def test_ending_the_relay_at_a_prompt_leaves_a_usable_terminal(project, tmp_path):
    def call():
        headers = {"Authorization": f"Bearer {endpoint['token']}"}
        connection = Connection({"url": endpoint["url"], "headers": headers})
        with suppress(OSError, HTTPException):  # the server goes away under this call
            connection.send("tools/call", name="fs_write", arguments={"path": "a", "content": ""})

    async with relayed(project, tmp_path) as (_, terminal):
        endpoint = json.loads((tmp_path / "address").read_text())
        async with meanwhile(run_sync(call)):
            await run_sync(terminal.see, "Allow?")
            os.kill(endpoint["pid"], signal.SIGTERM)
            assert await is_fit_for_a_shell(terminal)
    assert project.tree() == {}
