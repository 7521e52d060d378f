"""harness log"""

import click
from rich.console import Console

from harness_bridge import RecordedRun, Records
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.records import asynchronous, chosen_run, records_for
from harness_bridge.cli.ui.calls import show_calls
from harness_bridge.cli.ui.formats import print_json, scope_words
from harness_bridge.cli.ui.terminal import labelled, open_console


@click.command()
@click.argument("run", required=False)
@root_option
@click.option(
    "-f",
    "--follow",
    is_flag=True,
    help="Go on showing calls as they end: until RUN does, or without RUN, for all runs here.",
)
@json_option
@click.option(
    "--events",
    is_flag=True,
    help="Print the events of every turn instead, as `harness run --json` did. RUN defaults to "
    "the latest run here, and --follow ends with its turn.",
)
@asynchronous
async def log(run: str | None, root: str, follow: bool, as_json: bool, events: bool) -> None:
    """Show each call of RUN, by default this root's latest run with calls.

    With --follow, --json prints one call a line.
    """
    if events:
        async with chosen_run(run, root, None) as found:
            await _print_events(found, follow)
    elif follow:
        async with records_for(run, root) as records:
            await _follow_calls(records, run, as_json)
    else:
        async with chosen_run(run, root, "calls") as found:
            calls = await found.calls()
        if as_json:
            print_json(calls)
        else:
            _introduce(console := open_console(), found)
            show_calls(console, calls)


async def _print_events(run: RecordedRun, follow: bool) -> None:
    for turn in range(1, await run.turns() + 1):
        is_empty = True
        async for event in run.events(turn=turn, follow=follow):
            click.echo(event.to_json())
            is_empty = False
        if is_empty:
            click.echo(
                f"Turn {turn} has no stored events. `harness log` shows its calls.", err=True
            )


async def _follow_calls(records: Records, run: str | None, as_json: bool) -> None:
    console, shown = open_console(), None
    async for call in records.follow_calls(run):
        if as_json:
            print_json(call, indent=None)
            continue
        if shown != call.run:
            _introduce(console, await records.get(call.run))
            shown = call.run
        show_calls(console, [call])


def _introduce(console: Console, run: RecordedRun) -> None:
    about = ", ".join([f"{run.id} in {run.root}", f"under {run.policy}", *scope_words(run.scope)])
    console.print(labelled("Run ", about, "bold", "bold"))
