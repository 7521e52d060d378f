"""harness serve: one run, until the client or a signal ends it."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import redirect_stderr

import anyio

from harness_bridge import Bridge
from harness_bridge.api.display import escape_line
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.cli.ui.outlet import Outlet
from harness_bridge.events import Event, Notice, PortOpened, RunStarted

_LAST_WORDS_S = 1.0
"""At the end, how long each stream may take to be read."""
_LAST_EVENTS_S = 3.0
_STALL_S = 1.0
_POLL_S = 0.01


def serve_until_stopped(
    *, root: str, policy: str | None, approvals: str, call_budget: float, http: bool
) -> None:
    bridge = Bridge(root, policy=policy, approver="deny" if approvals == "deny" else "queue")
    serve, errors = _over_http if http else _over_stdio, Outlet(2)
    try:
        with redirect_stderr(errors):  # logging writes there too
            anyio.run(serve, bridge, call_budget, approvals == "client")
    finally:
        errors.drain(_LAST_WORDS_S)


async def _over_stdio(bridge: Bridge, budget_s: float, ask_client: bool) -> None:
    with anyio.CancelScope() as serving:
        async with on_interrupt(serving.cancel), bridge:
            await bridge.serve_stdio(call_budget=budget_s, ask_client=ask_client, on_event=_warn)


async def _over_http(bridge: Bridge, budget_s: float, ask_client: bool) -> None:
    stopped, output = anyio.Event(), Outlet(1)
    async with on_interrupt(stopped.set), bridge:
        async with anyio.create_task_group() as reporting:  # outlasts serving, for `run.finished`
            async with bridge.serve(call_budget=budget_s, ask_client=ask_client) as endpoint:
                address = {"url": endpoint.url, "token": endpoint.token, "run": endpoint.run}
                output.write(f"{json.dumps(address)}\n")
                reporting.start_soon(_report, endpoint.events(), output)
                await stopped.wait()
            reporting.cancel_scope.deadline = anyio.current_time() + _LAST_EVENTS_S
        is_read = await anyio.to_thread.run_sync(output.drain, _LAST_WORDS_S)
        if reporting.cancel_scope.cancel_called or not is_read:
            _say(f"The last events were dropped unread. {_where_stored(endpoint.run)}")


async def _report(events: AsyncIterator[Event], output: Outlet) -> None:
    """Print the events as fast as they are read. If that is too slow, the feed drops some."""
    has_warned = False
    async for event in events:
        _warn(event)
        since = anyio.current_time()
        while output.is_full:
            await anyio.sleep(_POLL_S)
            if not has_warned and anyio.current_time() - since > _STALL_S:
                has_warned = True
                _say(
                    "Standard output is not being read, so events are dropped once too many wait. "
                    + _where_stored(event.run)
                )
        output.write(f"{event.to_json()}\n")


def _where_stored(run: str) -> str:
    return f"All are stored: harness log {run} --events"


def _warn(event: Event) -> None:
    if isinstance(event, RunStarted):
        for notice in event.notices:
            _say(escape_line(notice))
    elif isinstance(event, Notice):
        _say(escape_line(event.text))
    elif isinstance(event, PortOpened):
        _say(f"Port {event.port} is open at {event.url}")


def _say(line: str) -> None:
    sys.stderr.write(f"{line}\n")
