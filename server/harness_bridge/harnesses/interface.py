"""The harness process in its own interface: plan it, and start it in a pseudo-terminal."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import anyio

from harness_bridge.harnesses.following import (
    launch_errors,
    prepared,
    without_proxy_for_loopback,
)
from harness_bridge.harnesses.installed import InstalledProgram
from harness_manifests import adapter
from harness_manifests.launching import InterfaceWatcher, Launch
from harness_tools.process.spawning import with_reaper
from harness_tools.process.terminal import PseudoTerminal, spawn_in_terminal


@asynccontextmanager
async def start_interface(
    program: InstalledProgram,
    launch: Launch,
    token: str,
    size: os.terminal_size,
    wrap: Callable[[Sequence[str]], Sequence[str]] = with_reaper,
) -> AsyncIterator[tuple[PseudoTerminal, InterfaceWatcher]]:
    """Run the interface while the block lasts. Raises `TurnError` if it cannot start."""
    recipe = (await anyio.to_thread.run_sync(adapter, program.manifest.id)).recipe
    assert recipe.interface is not None
    async with AsyncExitStack() as stack:
        with launch_errors(program):
            program = await stack.enter_async_context(prepared(program, launch, token))
            isolation = await recipe.isolate(launch, program)
            plan = await anyio.to_thread.run_sync(recipe.interface, launch, isolation, program)
            argv = wrap([*program.command, *plan.arguments])
            env = without_proxy_for_loopback(plan.env)
            terminal = await stack.enter_async_context(
                spawn_in_terminal(argv, cwd=program.cwd, env=env, size=size)
            )
        yield terminal, plan.watcher
