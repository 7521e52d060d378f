"""The harness process in its own interface: plan it, and start it in a pseudo-terminal."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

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
from harness_tools.process.tasks import background_tasks
from harness_tools.process.terminal import PseudoTerminal, spawn_in_terminal

_POLL_S = 0.05
_MAX_HOLD_S = 20
_TAKING_IN_S = 0.5
"""Between our answer with the tools and the program's having them, of which it gives no sign."""


@asynccontextmanager
async def start_interface(
    program: InstalledProgram,
    launch: Launch,
    token: str,
    size: os.terminal_size,
    wrap: Callable[[Sequence[str]], Sequence[str]] = with_reaper,
    is_connected: Callable[[], bool] = lambda: True,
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
        async with background_tasks() as tasks:
            if plan.hold:
                tasks.start_soon(_release, plan.hold, is_connected)
            yield terminal, plan.watcher


async def _release(hold: Path, is_connected: Callable[[], bool]) -> None:
    """Let prompts through, once the model would be offered the bridge's tools with them."""
    with anyio.move_on_after(_MAX_HOLD_S):
        while not is_connected():  # noqa: ASYNC110 (a plain flag)
            await anyio.sleep(_POLL_S)
        await anyio.sleep(_TAKING_IN_S)
    await anyio.to_thread.run_sync(partial(hold.unlink, missing_ok=True))
