"""harness run"""

import json
import shutil
import sys
from contextlib import AsyncExitStack, ExitStack, closing
from pathlib import Path
from typing import Any

import anyio
import click

from harness_bridge import Bridge, Require, Run, clone, locations
from harness_bridge.approvals.requests import Answering
from harness_bridge.cli.live import LiveView
from harness_bridge.cli.options import SECONDS, policy_option, root_option
from harness_bridge.cli.prompt import TerminalApprover
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.cli.terminal import open_console, quoted
from harness_bridge.errors import BridgeError
from harness_bridge.ledger import Ledger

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
    "--check", is_flag=True, help="Then run the project's checks; a failure fails the run."
)
@click.option(
    "--schema",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON Schema that the run's output must match.",
)
@click.option("--worktree", is_flag=True, help="Work on a new branch, in a git worktree.")
@click.option("--repo", metavar="URL", help="Work in a new clone, and print the diff.")
@click.option("--json", "as_json", is_flag=True, help="Print one event a line.")
@click.pass_context
def run(
    context: click.Context,
    /,
    *,
    prompt: str,
    root: str,
    policy: str | None,
    approvals: str | None,
    check: bool,
    schema: Path | None,
    repo: str | None,
    as_json: bool,
    **terms: Any,
) -> None:
    """Run one turn of a harness, with the bridge as its only way to the workspace.

    ID is a harness's id, as `harness discover` lists them. Without PROMPT, or with -, the prompt
    is read from standard input.
    """
    has_root = context.get_parameter_source("root") is not click.core.ParameterSource.DEFAULT
    if repo and (has_root or terms["resume"]):
        raise click.UsageError("--repo makes a new root, so it goes without --root and --resume.")
    if terms["resume"] and not has_root:
        with closing(Ledger(locations.state_folder())) as ledger:
            root = str(ledger.runs.get(terms["resume"]).checkout)
    terms["worktree"] &= not repo  # a clone is already the run's own
    terms |= {"schema": schema and _read_schema(schema), "require": Require(checks=check)}
    terms["prompt"] = _read_prompt() if prompt == "-" else prompt
    # Standard output belongs to the events, or to the diff, if either was asked for.
    console = open_console(stderr=as_json or bool(repo))
    # A prompt that was piped in leaves the keyboard free; any other redirection means a script.
    has_terminal = console.file.isatty() and (prompt == "-" or sys.stdin.isatty())

    async def work() -> int:
        approver: Answering = "queue" if approvals == "queue" else "deny"
        screen = anyio.Lock()
        if approvals == "terminal" or (approvals is None and has_terminal):
            approver = TerminalApprover(console)
            screen = approver.screen
        async with AsyncExitStack() as stack:
            with ExitStack() as unless_started:
                place = await clone(repo) if repo else root
                if repo:
                    unless_started.callback(shutil.rmtree, place, ignore_errors=True)
                bridge = await stack.enter_async_context(
                    Bridge(place, policy=policy, approver=approver)
                )
                started = await bridge.start(**terms)
                unless_started.pop_all()
            view = None if as_json else LiveView(console, queued=approvals == "queue")
            await _follow(started, view, screen)
            if repo and not as_json:
                _print_patch(await started.diff())
            status = (await started.result()).status
        return _EXIT_CODES[status]

    context.exit(anyio.run(work))


async def _follow(started: Run, view: LiveView | None, screen: anyio.Lock) -> None:
    async with on_interrupt(started.cancel):
        async for event in started.events():
            if view is None:
                click.echo(event.to_json())
            else:
                async with screen:
                    view.show(event)


def _print_patch(patch: bytes) -> None:
    if sys.stdout.isatty():
        open_console().print(quoted(patch.decode(errors="backslashreplace"), diff=True))
    else:
        sys.stdout.buffer.write(patch)


def _read_prompt() -> str:
    if sys.stdin.isatty():
        click.echo("Type the prompt, then press Ctrl-D on a line of its own.", err=True)
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BridgeError(f"Byte {error.start} of the prompt is not UTF-8. Convert it.") from None


def _read_schema(path: Path) -> Any:
    try:
        schema = json.loads(path.read_bytes())
    except OSError as error:
        raise BridgeError(f"The schema {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise BridgeError(f"The schema {path} is not JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise BridgeError(f"The schema {path} must be a JSON object.")
    return schema
