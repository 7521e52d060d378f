"""Opens a harness's own interface on a bridge, for `harness open`."""

import anyio

from harness_bridge.api.bridge import Bridge
from harness_bridge.errors import BridgeError
from harness_bridge.gate.turn import EventListener
from harness_bridge.harnesses.installed import manifest_of
from harness_bridge.runs.interactive import Terminal, run_interface

_MAX_PROMPT_BYTES = 100_000
"""It is one argument of the program."""


def require_interface(harness: str) -> None:
    """Raise unless this harness's interface can be isolated."""
    if not (manifest := manifest_of(harness)).has_interface:
        raise BridgeError(
            f"{manifest.name}'s own interface cannot be limited to the bridge. Use "
            f"`harness run {harness}` for one prompt at a time, or `harness attach {harness}` to "
            "add the bridge beside its own tools."
        )


async def open_interface(
    bridge: Bridge,
    harness: str,
    prompt: str,
    *,
    terminal: Terminal,
    on_event: EventListener,
    model: str | None,
    worktree: bool,
    resume: str | None,
) -> None:
    """Hold a conversation until the person quits. `on_event` gets the events of every turn."""
    require_interface(harness)
    if len(prompt.encode(errors="surrogatepass")) > _MAX_PROMPT_BYTES:
        raise BridgeError("The first prompt is over 100 kB. Paste it into the interface instead.")
    setup = await bridge._open_setup()
    planning = bridge._plan(setup, harness, model=model, worktree=worktree, resume=resume)
    await run_interface(planning, prompt.strip(), terminal, on_event)


async def history_of(bridge: Bridge, run: str) -> tuple[dict[int, str], bool]:
    """A run's prompts by turn, and whether it can go on. One that was never used is gone."""
    runs = bridge._ledger().runs

    def read() -> tuple[dict[int, str], bool]:
        prompts = runs.prompts(run)
        return prompts, bool(prompts and runs.state(run).session)

    return await anyio.to_thread.run_sync(read)
