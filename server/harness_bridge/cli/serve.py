"""harness serve"""

import json
from collections.abc import Callable

import anyio
import click

from harness_bridge.approvals.requests import Answering
from harness_bridge.cli.options import policy_option, root_option
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.events import Event, RunStarted
from harness_bridge.gate.gate import DEFAULT_BUDGET_S
from harness_bridge.mcp.http import serve_http
from harness_bridge.mcp.server import BridgeServer
from harness_bridge.mcp.stdio import serve_stdio
from harness_bridge.runs.served import served_run
from harness_bridge.setting import open_setting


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
    type=click.FloatRange(min=0, min_open=True),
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
    answering: Answering = "deny" if approvals == "deny" else "queue"

    async def work() -> None:
        early: list[Event] = []
        report: Callable[[Event], None] = early.append
        with open_setting(root, policy) as setting, anyio.CancelScope() as serving:
            async with (
                on_interrupt(serving.cancel),
                served_run(setting, "{}", answering, call_budget, lambda e: report(e)) as (
                    run,
                    gate,
                ),
            ):
                for event in early:
                    for notice in event.notices if isinstance(event, RunStarted) else ():
                        click.echo(notice, err=True)
                server = BridgeServer(gate, ask_client=approvals == "client")
                if not http:
                    report = lambda event: None  # noqa: E731
                    await serve_stdio(server)
                    return
                async with serve_http(server) as address:
                    click.echo(json.dumps({"url": address.url, "token": address.token, "run": run}))
                    report = lambda event: click.echo(event.to_json())  # noqa: E731
                    report(early[0])
                    await anyio.sleep_forever()

    anyio.run(work)
