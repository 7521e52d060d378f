"""harness run"""

import sys

import anyio
import click

from harness_bridge import Bridge
from harness_bridge.approvals.requests import Answering
from harness_bridge.cli.live import LiveView
from harness_bridge.cli.options import policy_option, root_option
from harness_bridge.cli.prompt import TerminalApprover
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.cli.terminal import open_console

_EXIT_CODES = {"finished": 0, "failed": 1, "cancelled": 130}


@click.command()
@click.argument("harness", metavar="ID")
@click.argument("prompt", default="-", metavar="[PROMPT|-]")
@root_option
@policy_option
@click.option("--model", help="Default: the harness's own.")
@click.option(
    "--approvals",
    type=click.Choice(["terminal", "queue", "deny"]),
    help="Who answers when the policy asks. Default: terminal if there is one, else deny.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one event a line.")
def run(
    harness: str,
    prompt: str,
    root: str,
    policy: str | None,
    model: str | None,
    approvals: str | None,
    as_json: bool,
) -> None:
    """Run one turn of a harness, with the bridge as its only way to the workspace."""
    text = sys.stdin.read() if prompt == "-" else prompt
    console = open_console(stderr=as_json)

    async def work() -> int:
        approver: Answering = "queue" if approvals == "queue" else "deny"
        screen = anyio.Lock()
        if approvals == "terminal" or (approvals is None and sys.stdin.isatty()):
            approver = TerminalApprover(console)
            screen = approver.screen
        async with Bridge(root, policy=policy, approver=approver) as bridge:
            started, view = await bridge.start(harness, text, model=model), LiveView(console)
            async with on_interrupt(started.cancel):
                async for event in started.events():
                    if as_json:
                        click.echo(event.to_json())
                    else:
                        async with screen:
                            view.show(event)
            return _EXIT_CODES[(await started.result()).status]

    sys.exit(anyio.run(work))
