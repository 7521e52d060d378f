"""harness serve"""

import json
from collections.abc import AsyncIterator

import anyio
import click

from harness_bridge.bridge import Bridge
from harness_bridge.cli.options import SECONDS, policy_option, root_option
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.events import Event, RunStarted
from harness_bridge.gate.gate import DEFAULT_BUDGET_S
from harness_bridge.inert import one_line
from harness_bridge.mcp.server import BridgeServer
from harness_bridge.mcp.stdio import serve_stdio
from harness_bridge.runs.feed import Feed
from harness_bridge.runs.served import served_run


@click.command()
@root_option
@policy_option
@click.option(
    "--approvals",
    type=click.Choice(["client", "queue", "deny"]),
    default="client",
    show_default=True,
    help="Who answers when the policy asks. A client that cannot falls back to the queue.",
)
@click.option(
    "--call-budget",
    type=SECONDS,
    default=DEFAULT_BUDGET_S,
    show_default=True,
    metavar="S",
    help="Seconds after which a call answers, done or not. Keep it below the client's timeout.",
)
@click.option("--http", is_flag=True, help="Listen on loopback; print the address, then events.")
def serve(root: str, policy: str | None, approvals: str, call_budget: float, http: bool) -> None:
    """Serve the workspace tools over MCP, on stdio unless --http is given.

    The policy governs these tools only. A harness that keeps its own shell can go round it, and
    can even answer the queue. `harness run` leaves it no other way to the workspace.
    """
    bridge = Bridge(root, policy=policy, approver="deny" if approvals == "deny" else "queue")
    anyio.run(_over_http if http else _over_stdio, bridge, call_budget, approvals == "client")


async def _over_stdio(bridge: Bridge, budget_s: float, ask_client: bool) -> None:
    feed = Feed()
    with anyio.CancelScope() as serving:
        async with (
            on_interrupt(serving.cancel),
            bridge,
            served_run(bridge._hosting, budget_s, feed) as (turn, gate),
        ):
            _warn(await anext(feed.read()))
            turn.listener = None  # stdout is the protocol's, so no event needs to be made
            await serve_stdio(BridgeServer(gate, ask_client=ask_client))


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
            click.echo(one_line(notice), err=True)
