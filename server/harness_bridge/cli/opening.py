"""harness open: a conversation in the harness's own interface, behind our relay."""

import sys
from contextlib import suppress
from typing import Any

import anyio

from harness_bridge import Bridge
from harness_bridge.api.interface import history_of, open_interface, require_interface
from harness_bridge.cli.records import latest_run, records_for
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.cli.ui.conversation import ConversationView
from harness_bridge.cli.ui.relay import Relay
from harness_bridge.cli.ui.terminal import announce_worktree, open_console
from harness_bridge.errors import BridgeError

_EXIT_CODES = {"finished": 0, "failed": 1, "cancelled": 130}


def converse(
    *, harness: str, root: str | None, policy: str | None, latest: bool, **terms: Any
) -> int:
    """Hold the conversation, say what came of it, and return the exit code."""
    require_interface(harness)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BridgeError(f"`harness open` needs a terminal. In a script: harness run {harness}")

    async def work() -> int:
        place = root or "."
        if latest:
            terms["resume"] = await latest_run(harness, place)
        elif terms["resume"] is not None and root is None:
            async with records_for(terms["resume"], place) as records:
                place = str((await records.get(terms["resume"])).checkout)
        relay, talking = Relay(), anyio.CancelScope()
        console = open_console()
        view = ConversationView(console, relay, harness)
        async with (
            on_interrupt(talking.cancel),
            Bridge(place, policy=policy, approver=relay.approve, fallback="supervised") as bridge,
        ):
            if terms["worktree"] and terms["resume"] is None:
                announce_worktree(console)
            with talking:
                await open_interface(bridge, harness, terminal=view, on_event=view.hear, **terms)
            prompts, can_continue = await history_of(bridge, view.end.run)
        with suppress(OSError):  # the terminal may be gone
            view.summarise(prompts, can_continue=can_continue)
        return _EXIT_CODES[view.end.status]

    return anyio.run(work)
