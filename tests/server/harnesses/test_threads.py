"""Clean-up leaves the event loop free, and still happens when its task is cancelled."""

import os
import threading

import anyio
import pytest

from harness_bridge import Bridge, discover
from harness_bridge.base import locations
from harness_bridge.harnesses.installed import empty_folder
from harness_tools.process.threads import open_in_thread
from tests.support import cursor_agent, harnesses


@pytest.fixture
def removals(monkeypatch):
    """For each folder that is really removed, whether that was on the event loop's thread."""
    on_loop, rmdir, loop_thread = [], os.rmdir, threading.current_thread()

    def watched(*arguments, **options):
        on_loop.append(threading.current_thread() is loop_thread)
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", watched)
    return on_loop


async def test_a_cancelled_block_still_removes_its_folder(removals):
    with anyio.CancelScope() as scope:
        async with open_in_thread(empty_folder()) as folder:
            scope.cancel()
            await anyio.sleep_forever()
    assert (folder.parent.exists(), set(removals)) == (False, {False})


async def test_discovery_removes_its_folders_in_threads(project, removals):
    await discover(project.root)
    assert set(removals) == {False}


async def test_a_cancelled_turn_removes_its_files_in_a_thread(project, removals, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    cursor_agent.install({"say": "Working."}, {"hang": True})
    state = locations.state_folder()
    async with Bridge(project.root, policy="coding") as bridge:
        run = await bridge.start("cursor", "Do it.")
        async for event in run.events():
            if event.type == "text":
                left = [*state.rglob("mcp.json"), *state.glob("runs/*/harness/tmp")]
                removals.clear()
                run.cancel()
    assert event.status == "cancelled"
    assert [path.exists() for path in left] == [False, False]
    assert set(removals) == {False}
