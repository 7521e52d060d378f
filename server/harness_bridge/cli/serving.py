"""harness serve: one run, until the client or a signal ends it."""

import json
from collections.abc import AsyncIterator

import anyio
import click

from harness_bridge import Bridge
from harness_bridge.api.display import escape_line
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.events import Event, RunStarted


def serve_until_stopped(
    *, root: str, policy: str | None, approvals: str, call_budget: float, http: bool
) -> None:
    bridge = Bridge(root, policy=policy, approver="deny" if approvals == "deny" else "queue")
    anyio.run(_over_http if http else _over_stdio, bridge, call_budget, approvals == "client")


async def _over_stdio(bridge: Bridge, budget_s: float, ask_client: bool) -> None:
    with anyio.CancelScope() as serving:
        async with on_interrupt(serving.cancel), bridge:
            await bridge.serve_stdio(call_budget=budget_s, ask_client=ask_client, on_event=_warn)


async def _over_http(bridge: Bridge, budget_s: float, ask_client: bool) -> None:
    async def report(events: AsyncIterator[Event]) -> None:
        async for event in events:
            _warn(event)
            click.echo(event.to_json())

    stopped = anyio.Event()
    async with (
        on_interrupt(stopped.set),
        bridge,
        anyio.create_task_group() as reporting,  # outlasts the server, for `run.finished`
        bridge.serve(call_budget=budget_s, ask_client=ask_client) as endpoint,
    ):
        click.echo(json.dumps({"url": endpoint.url, "token": endpoint.token, "run": endpoint.run}))
        reporting.start_soon(report, endpoint.events())
        await stopped.wait()


def _warn(event: Event) -> None:
    if isinstance(event, RunStarted):
        for notice in event.notices:
            click.echo(escape_line(notice), err=True)
