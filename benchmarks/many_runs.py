"""Part of make scale: waves of fifty runs at once in one process, with the stand-in for Cursor."""

import asyncio
import gc
import os
import re
import time
from pathlib import Path

import anyio

from harness_bridge import Answer, Bridge
from harness_bridge.base.locations import state_folder
from tests.support import cursor_agent, harnesses
from tests.support.briefed import call
from tests.support.project import Project

RUNS, WAVES = 50, 6
# From the second wave to the last. The first pays for imports, threads and the allocator's arenas.
MAX_GROWTH_KIB_A_RUN = 50


def resident_mib():
    return int(re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def open_files():
    return [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]


def held():
    """What a run could leave behind. The ledger's connections are the bridge's, and go with it."""
    gc.collect()
    children = (path.read_text().split() for path in Path("/proc/self/task").glob("*/children"))
    return {
        "tasks": len(asyncio.all_tasks()),
        "open files": sum("ledger.db" not in name for name in open_files()),
        "processes": sum(map(len, children)) + len(harnesses.survivors()),
        "temporary files": len(list(state_folder().glob("runs/*/harness/tmp"))),
        "tokens": len(list(state_folder().glob("runs/*/harness/cwd/.cursor/mcp.json"))),
    }


class Barrier:
    """An approver that answers only when every run of the wave is waiting for it."""

    def __init__(self):
        self.barrier, self.resident = asyncio.Barrier(1), 0

    async def __call__(self, request):
        await self.barrier.wait()
        self.resident = resident_mib()
        return Answer.allow()


async def wave(bridge, approver, runs):
    approver.barrier = asyncio.Barrier(runs)

    async def one():
        run = await bridge.start("cursor", "Go.", timeout=600)
        seen = [event async for event in run.events()]
        assert seen[-1].status == "finished", seen[-1]
        outcomes = [entry.outcome for entry in await run.calls()]
        assert outcomes == ["ok"] * 3, outcomes

    async with anyio.create_task_group() as tasks:
        for _ in range(runs):
            tasks.start_soon(one)


async def measure(scratch):
    """Print the table. Returns whether memory stayed flat and nothing was left behind."""
    project = Project(scratch / "many")
    project.commit({"notes.txt": "a line\n" * 200})
    cursor_agent.install(
        call("fs_read", path="notes.txt"),
        call("fs_search", pattern="line"),
        call("cmd_run", argv=["wc", "-l", "notes.txt"]),
        {"say": "Done."},
    )
    approver, rested, left = Barrier(), [], {}
    print(
        f"\n| Wave of {RUNS} runs | Time | Memory with all under way | Afterwards | Left behind |"
    )
    print("|---|--:|--:|--:|---|")
    env = {"CURSOR_API_KEY": harnesses.KEY}
    async with Bridge(project.root, policy="supervised", approver=approver, env=env) as bridge:
        await wave(bridge, approver, 1)  # starts the one watchdog that a process has for all runs
        before = held()
        for number in range(1, WAVES + 1):
            began = time.perf_counter()
            await wave(bridge, approver, RUNS)
            took = time.perf_counter() - began
            more = {name: n - before[name] for name, n in held().items() if n > before[name]}
            left |= more
            rested.append(resident_mib())
            print(
                f"| {number} | {took:.1f} s | {approver.resident:.0f} MiB | {rested[-1]:.1f} MiB "
                f"| {more or 'Nothing'} |",
                flush=True,
            )
    if still := [name for name in open_files() if "ledger.db" in name]:
        print(f"\nStill open after the bridge has closed: {still}")
    growth = (rested[-1] - rested[1]) * 1024 / (RUNS * (WAVES - 2))
    print(f"\nAfter the second wave, memory grew by {growth:.1f} KiB a run.")
    return growth <= MAX_GROWTH_KIB_A_RUN and not left and not still
