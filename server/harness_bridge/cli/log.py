"""harness log"""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict

import click
from rich.console import Console
from rich.table import Table

from harness_bridge import locations
from harness_bridge.cli.live import describe_call
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.terminal import one_line, open_console
from harness_bridge.errors import RefusalError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.calls import CallRecord


def show_calls(console: Console, calls: Iterable[CallRecord]) -> None:
    table = Table("#", "Call", "Outcome", "Decision", box=None, pad_edge=False)
    for call in calls:
        decision = f"{call.decision}: {call.rule}" if call.decision else ""
        decision += f", answered by {call.approver}" if call.approver else ""
        described = describe_call(call.tool, call.arguments)
        table.add_row(str(call.number), described, call.outcome, one_line(decision))
    console.print(table)


@click.command()
@click.argument("run", required=False)
@root_option
@json_option
def log(run: str | None, root: str, as_json: bool) -> None:
    """Show each call of RUN, by default this root's latest run with calls."""
    with closing(Ledger(locations.state_folder())) as ledger:
        runs = (
            [ledger.runs.get(run)] if run else ledger.runs.of_root(locations.workspace_root(root))
        )
        calls = next(filter(None, (ledger.calls.of_run(record.id) for record in runs)), None)
    if calls is None:
        raise RefusalError("No calls have been recorded here yet.")
    if as_json:
        click.echo(json.dumps([asdict(call) for call in calls], indent=2))
    else:
        show_calls(open_console(), calls)
