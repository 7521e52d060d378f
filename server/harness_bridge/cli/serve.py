"""harness serve: its options, which load without the server."""

from typing import Any

import click

from harness_bridge.api import DEFAULT_BUDGET_S
from harness_bridge.api.preloading import preload_server
from harness_bridge.cli.options import SECONDS, policy_option, root_option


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
def serve(**options: Any) -> None:
    """Serve the workspace tools over MCP, on stdio unless --http is given.

    The policy governs these tools only. A harness that keeps its own shell can go round it, and
    can even answer the queue. `harness run` leaves it no other way to the workspace.
    """
    preload_server()
    from harness_bridge.cli.serving import serve_until_stopped

    serve_until_stopped(**options)
