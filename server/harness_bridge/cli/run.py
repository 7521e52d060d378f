"""harness run"""

import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import anyio
import click

from harness_bridge import Bridge, Require, Run, locations
from harness_bridge.approvals.requests import Answering
from harness_bridge.cli.live import LiveView
from harness_bridge.cli.options import SECONDS, policy_option, root_option
from harness_bridge.cli.prompt import TerminalApprover
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.cli.terminal import open_console
from harness_bridge.errors import BridgeError
from harness_bridge.ledger import Ledger
from harness_bridge.runs.resuming import checkout_of

_EXIT_CODES = {"finished": 0, "failed": 1, "cancelled": 130}


@click.command()
@click.argument("harness", metavar="ID")
@click.argument("prompt", default="-", metavar="[PROMPT|-]")
@root_option
@policy_option
@click.option("--model", metavar="NAME", help="Default: the harness's own.")
@click.option(
    "--approvals",
    type=click.Choice(["terminal", "queue", "deny"]),
    help="Who answers when the policy asks. Default: terminal if there is one, else deny.",
)
@click.option("--resume", metavar="RUN", help="Add a turn to an earlier run, under its policy.")
@click.option("--timeout", type=SECONDS, metavar="S", help="Fail the turn after S seconds.")
@click.option(
    "--schema",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON Schema that the run's output must match.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one event a line.")
@click.pass_context
def run(
    context: click.Context,
    *,
    harness: str,
    prompt: str,
    root: str,
    policy: str | None,
    model: str | None,
    approvals: str | None,
    resume: str | None,
    timeout: float | None,
    schema: Path | None,
    as_json: bool,
) -> None:
    """Run one turn of a harness, with the bridge as its only way to the workspace.

    ID is claude, codex, cursor or opencode. Without PROMPT, or with -, the prompt is read from
    standard input.
    """
    if resume and context.get_parameter_source("root") is click.core.ParameterSource.DEFAULT:
        with closing(Ledger(locations.state_folder())) as ledger:
            root = str(checkout_of(ledger.runs.get(resume)))
    output_schema = _read_schema(schema) if schema else None
    text = _read_prompt() if prompt == "-" else prompt
    console = open_console(stderr=as_json)

    async def work() -> int:
        approver: Answering = "queue" if approvals == "queue" else "deny"
        screen = anyio.Lock()
        if approvals == "terminal" or (approvals is None and _is_interactive(prompt, as_json)):
            approver = TerminalApprover(console)
            screen = approver.screen
        async with Bridge(root, policy=policy, approver=approver) as bridge:
            started = await bridge.start(
                harness,
                text,
                model=model,
                timeout=timeout,
                schema=output_schema,
                require=Require(),
                resume=resume,
            )
            await _follow(started, None if as_json else LiveView(console), screen)
            return _EXIT_CODES[(await started.result()).status]

    context.exit(anyio.run(work))


async def _follow(started: Run, view: LiveView | None, screen: anyio.Lock) -> None:
    async with on_interrupt(started.cancel):
        async for event in started.events():
            if view is None:
                click.echo(event.to_json())
            else:
                async with screen:
                    view.show(event)


def _is_interactive(prompt: str, as_json: bool) -> bool:
    """A person can see a question, and can type, unless only the prompt was piped in."""
    return (sys.stderr if as_json else sys.stdout).isatty() and (
        prompt == "-" or sys.stdin.isatty()
    )


def _read_prompt() -> str:
    if sys.stdin.isatty():
        click.echo("Type the prompt, then press Ctrl-D on a line of its own.", err=True)
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BridgeError(f"Byte {error.start} of the prompt is not UTF-8. Convert it.") from None


def _read_schema(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise BridgeError(f"The schema {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise BridgeError(f"The schema {path} is not JSON: {error}.") from None
