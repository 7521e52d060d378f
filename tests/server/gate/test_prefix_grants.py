"""Remembering a command's prefix: from the queue, at the prompt, and from Python."""

import pytest
from anyio.to_thread import run_sync

from harness_bridge import Answer, BridgeError, Records
from tests.support.approvals import Person, meanwhile, pending_id
from tests.support.terminal import Terminal

QUEUE = {"approver": "queue", "call_budget": 3}
SHELL = ["sh", "-c", "echo ran"]


async def test_a_prefix_is_shown_remembered_and_revoked(project):
    project.commit({"a": ""}, "First")
    async with project.agent("supervised", **QUEUE) as agent:
        text = await agent.fails("approval_pending", "cmd_run", argv=["git", "log", "-1"])
        assert "--prefix: command git log ... (in any" in project.harness("approvals").stdout
        project.harness("approve", pending_id(text), "--prefix", exits=2)
        said = project.harness("approve", pending_id(text), "--for", "always", "--prefix").stdout
        assert "from now on: command git log ... (in any" in said
        await agent.ok("cmd_run", argv=["git", "log", "-1"])
    async with project.agent("supervised") as agent:
        assert "First" in await agent.ok("cmd_run", argv=["git", "log", "--oneline", "a"])
        await agent.fails("denied", "cmd_run", argv=["git", "status"])
        (grant,) = project.json("grants")
        assert grant["subject"] == "git log ..."
        project.harness("grants", "revoke", grant["id"])
        await agent.fails("denied", "cmd_run", argv=["git", "log"])


async def test_a_refused_prefix_leaves_the_request_waiting(project):
    async with project.agent("supervised", **QUEUE) as agent:
        shell = pending_id(await agent.fails("approval_pending", "cmd_run", argv=SHELL))
        write = pending_id(await agent.fails("approval_pending", "fs_write", path="a", content=""))
        for request, cause in {shell: "A shell, an interpreter", write: "Only a command"}.items():
            refused = project.harness("approve", request, "--for", "run", "--prefix", exits=1)
            assert cause in refused.stderr
        async with Records() as records:
            with pytest.raises(BridgeError, match="still waiting"):
                await records.answer(shell, Answer.allow("run", prefix=True))
            await records.answer(shell, Answer.allow())
        assert "ran" in await agent.ok("cmd_run", argv=SHELL)
    assert project.json("grants") == []


async def test_an_approver_that_wants_a_prefix_of_a_shell_gets_the_exact_command(project, caplog):
    person = Person(*[Answer.allow("run", prefix=True)] * 2)
    async with project.agent("supervised", approver=person) as agent:
        for argv in (["ls", "-l"], ["ls", "-a"], SHELL, SHELL):
            await agent.ok("cmd_run", argv=argv)
        await agent.fails("denied", "cmd_run", argv=[*SHELL, "more"])
    assert [len(request.remembers_prefix) for request in person.requests] == [1, 0, 0]
    assert "no prefix that is safe" in caplog.text


async def test_dots_that_were_an_argument_stay_one(project):
    async with project.agent("supervised", approver=Person(Answer.allow("always"))) as agent:
        await agent.ok("cmd_run", argv=["echo", "..."])
        await agent.fails("denied", "cmd_run", argv=["echo", "more"])


async def test_the_prompt_offers_a_prefix_where_there_is_one(project):
    async with project.agent("supervised", approver="queue") as agent:
        with Terminal(project, "approve") as terminal:
            for argv, shown, key in [
                (["ls", "-l"], "p, k  for this run, or always: command ls ... (", "p"),
                (["cat", "-n"], "p, k  for this run, or always: command cat ... (", "k"),
                (SHELL, "? run", "y"),
            ]:
                async with meanwhile(agent.ok("cmd_run", argv=argv)) as call:
                    await run_sync(terminal.expect, shown, 30)
                    await run_sync(terminal.expect, "Allow?", 30)
                    terminal.type(f"{key}\n")
                    await call
            assert "Allow?  [y]es  [r]un  [a]lways  [n]o" in terminal.text
    remembered = [(grant["subject"], grant["run"] is None) for grant in project.json("grants")]
    assert remembered == [("ls ...", False), ("cat ...", True)]
