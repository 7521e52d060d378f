"""Runs, the queue and grants through the API, from a bridge or process that did not make them."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing
from itertools import count

import anyio
import pytest

from harness_bridge import Answer, Bridge, BridgeError, Records, Require, Scope
from harness_bridge.base.locations import state_folder
from harness_bridge.testing import Say, Stall
from tests.support.approvals import Person, meanwhile, waiting
from tests.support.calc import BUGGY, FIX, FIXED, READ, edit
from tests.support.project import Project

NORTH = Scope(tenant="north")


async def test_a_bridge_sees_only_its_own_root_and_scope(project):
    elsewhere = Project(project.root.with_name("elsewhere"))
    always = Person(Answer.allow("always"), None)
    async with project.agent("ask", scope=NORTH, approver=always, call_budget=2) as agent:
        await agent.ok("fs_write", path="a", content="")
        await agent.fails("approval_pending", "fs_write", path="b", content="")
        async with Bridge(project.root, scope=NORTH) as own, Records() as everything:
            (run,), (request,), (grant,) = await own.runs(), await own.pending(), await own.grants()
            assert (run.id, run.scope, run.status) == (agent.endpoint.run, NORTH, "running")
            assert (request.summary, grant.summary) == ("write b", "write a")
            for root, scope in ((project.root, None), (elsewhere.root, NORTH)):
                async with Bridge(root, scope=scope) as other:
                    assert [await other.runs(), await other.pending(), await other.grants()] == [
                        []
                    ] * 3
                    assert await other.latest() is None
                    with pytest.raises(BridgeError, match="no run"):
                        await other.get(run.id)
                    with pytest.raises(BridgeError, match="No request"):
                        await other.answer(request.id, Answer.allow())
                    with pytest.raises(BridgeError, match="no grant"):
                        await other.revoke(grant.id)
            assert (await everything.runs(), await everything.pending()) == ([run], [request])
            assert await own.revoke(grant.id) == grant
            assert await everything.grants() == []


async def test_a_request_of_another_process_takes_one_proper_answer(project):
    async with (
        project.stdio_agent("--approvals", "queue") as agent,
        meanwhile(agent.ok("fs_write", path="a", content="new")) as call,
        Bridge(project.root) as bridge,
    ):
        await waiting(project)
        (request,) = await bridge.pending()
        for wrong in (True, Answer.reply("no"), Answer.allow("for ever")):
            with pytest.raises(BridgeError, match=r"must be Answer\.allow"):
                await bridge.answer(request.id, wrong)
        await bridge.answer(request.id, Answer.allow(by="the inbox"))
        with pytest.raises(BridgeError, match="was answered"):
            await bridge.answer(request.id, Answer.deny())
        await call
        run = await bridge.get(request.run)
        assert [(call.outcome, call.approver) for call in await run.calls()] == [
            ("ok", "the inbox")
        ]
        with pytest.raises(BridgeError, match="not launched by this bridge"):
            run.cancel()


async def test_a_run_of_another_process_is_reviewed_undone_and_followed_up(buggy, claude):
    claude.extend([READ, FIX, Say("Fixed."), edit("a + b", "b + a")])
    buggy.harness("run", "claude", "Fix it.", "--policy", "coding")
    async with Bridge(buggy.root) as bridge:
        run = await bridge.get((await bridge.runs())[0].id)
        assert (await run.result()).text == "Fixed."
        assert await run.undo(dry_run=True) == ["calc.py"]
        assert buggy.read("calc.py") == FIXED
        assert (await run.undo(), buggy.read("calc.py")) == (["calc.py"], BUGGY)
        assert (await run.redo(), buggy.read("calc.py")) == (["calc.py"], FIXED)
        await run.follow_up("Swap them.")
        assert ((await run.result()).turn, await run.turns()) == (2, 2)
        assert b"-    return a + b\n+    return b + a\n" in await run.diff(turn=2)


async def test_a_bridge_cancels_its_own_run_by_id(project, claude):
    claude.extend([Stall()])
    async with Bridge(project.root, policy="coding") as bridge:
        started = (await bridge.start("claude", "Think.")).id
        run = await bridge.get(started)
        run.cancel()
        assert (await run.result()).status == "cancelled"


async def test_a_prefix_names_a_run_if_no_other_begins_so(project):
    for _ in range(2):
        async with project.agent():
            pass
    with closing(sqlite3.connect(state_folder() / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE runs SET id = 'abc' || rowid || '00'")
    async with Records() as records:
        assert (await records.get("abc2")).id == "abc200"
        with pytest.raises(BridgeError, match="Several runs begin with 'abc', such as abc200"):
            await records.get("abc")
        for wrong in ("", "*", "abc?00", "abc[1]", "\udce9", 7):
            with pytest.raises(BridgeError, match=r"no run|a run's id"):
                await records.get(wrong)


async def test_a_broken_policy_does_not_stand_in_the_way_of_undo(project):
    async with project.agent() as agent:
        await agent.ok("fs_write", path="a", content="")
    project.write({".harness-bridge.toml": "not TOML"})
    async with Records(project.root) as records:
        run = await records.latest("changes")
        assert await run.undo() == ["a"]
    with pytest.raises(BridgeError, match="is closed"):
        await run.redo()


@pytest.mark.parametrize("served", [True, False])
async def test_a_host_that_is_cancelled_at_any_step_of_a_start_leaves_no_run_live(project, served):
    async def host():
        async with Bridge(project.root, policy="coding") as bridge:
            if served:
                async with bridge.serve():
                    pass
            else:
                await (await bridge.start("codex", "Go.")).result()

    for last in count():
        task, waits = asyncio.create_task(host()), []
        while not task.done() and len(waits) <= last:
            if task._fut_waiter not in waits[-1:]:  # it waits for something new
                waits.append(task._fut_waiter)
            else:
                await asyncio.sleep(0)
        if not task.cancel():
            break
        await asyncio.wait([task])
        assert task.cancelled()
    assert (task.result(), last > 3) == (None, True)
    async with Records() as records:
        assert [run for run in await records.runs() if run.status in ("running", "died")] == []


async def test_every_handle_speaks_of_the_latest_turn_and_its_terms(buggy, claude):
    async with Bridge(buggy.root, policy="coding") as bridge:
        first = await bridge.start("claude", "Look.")
        await first.result()
        await bridge.start("claude", "Fix it.", resume=first.id, require=Require(change=True))
        first.cancel()
        assert ((await first.result()).turn, (await first.result()).status) == (2, "cancelled")
        await first.follow_up("Go on.")
        assert ((await first.result()).turn, (await first.result()).error.code) == (3, "incomplete")


async def test_closing_a_bridge_ends_a_start_and_a_follower_in_good_order(project):
    async def follow(run):
        return [event.type async for event in run.events()]

    async with Bridge(project.root, policy="coding") as bridge, bridge.serve() as endpoint:
        following = asyncio.create_task(follow(await bridge.get(endpoint.run)))
        await bridge.runs()
    assert await following == ["run.started", "run.finished"]
    async with Bridge(project.root, policy="coding") as bridge:
        starting = asyncio.create_task(bridge.start("codex", "Go."))
        await asyncio.sleep(0)
    assert (await (await starting).result()).status == "cancelled"


async def test_recording_does_not_wait_for_a_hosts_threads(project):
    async with Bridge(project.root) as bridge, AsyncExitStack() as serving:
        endpoint = await serving.enter_async_context(bridge.serve())
        pool = anyio.to_thread.current_default_thread_limiter()
        for borrower in range(40):
            await pool.acquire_on_behalf_of(borrower)
        await serving.aclose()
        assert [event.type async for event in endpoint.events()][-1] == "run.finished"
        for borrower in range(40):
            pool.release_on_behalf_of(borrower)


async def test_a_short_prefix_reaches_no_other_root(project):
    elsewhere = Project(project.root.with_name("elsewhere"))
    async with elsewhere.agent() as agent:
        await agent.ok("fs_write", path="a", content="")
    run = agent.endpoint.run
    assert "no run" in project.harness("undo", run[:1], exits=2).stderr
    async with Bridge(project.root, policy="coding") as bridge:
        with pytest.raises(BridgeError, match="no run"):
            await bridge.start("claude", "Go.", resume=run[:6])
    assert elsewhere.json("undo", run[:1], "--dry-run") == project.json("undo", run[:4]) == ["a"]
