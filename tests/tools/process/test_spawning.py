"""Starting a program."""

import asyncio
import time

import anyio

from harness_tools.process.spawning import spawn
from tests.support.commands import sh, sleepers
from tests.support.waiting import wait_until


async def test_a_start_that_asyncio_cancels_ends_and_leaves_no_descendant(tmp_path):
    async def start():
        async with spawn(sh("sleep 8643 & wait"), cwd=tmp_path, env={}):
            await anyio.sleep_forever()

    task = asyncio.create_task(start())
    while not sleepers(8643):  # step by step, to stop between the fork and connecting the pipes
        await asyncio.sleep(0)
        time.sleep(0.2)
    task.cancel()
    assert (await asyncio.wait([task], timeout=30))[0] == {task}
    wait_until(lambda: not sleepers(8643))
