"""harness log"""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache

import click
from rich.console import Console

from harness_bridge.base import locations
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.record import chosen_run, open_ledger, print_json
from harness_bridge.cli.ui.live import describe_call
from harness_bridge.cli.ui.terminal import labelled, open_console
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.calls import CallRecord
from harness_bridge.ledger.runs import RunRecord

_POLL_S = 0.1


def show_calls(console: Console, calls: Iterable[CallRecord]) -> None:
    for call in calls:
        mark, style = ("✓", "green") if call.outcome == "ok" else ("✗", "red")
        label = f"{call.number:>3} {mark if call.outcome else '…'} "
        console.print(labelled(label, describe_call(call.tool, call.arguments), "none", style))
        facts = [call.outcome or "not ended"]
        facts += [f"{call.duration_ms:,.0f} ms"] if call.duration_ms is not None else []
        facts += [f"{call.decision}: {call.rule}"] if call.decision else []
        facts += [f"answered by {call.approver}"] if call.approver else []
        console.print(labelled(" " * len(label), ", ".join(facts), "dim"))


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
def log(run: str | None, root: str, follow: bool, as_json: bool) -> None:
    """Show each call of RUN, by default this root's latest run with calls.

    With --follow, --json prints one call a line.
    """
    console, shown = open_console(), None
    with open_ledger() as ledger:
        if follow:
            for record, call in _follow(ledger, run, root):
                if as_json:
                    click.echo(json.dumps(_as_json(record, call)))
                    continue
                if shown != record.id:
                    _introduce(console, record)
                    shown = record.id
                show_calls(console, [call])
            return
        record = chosen_run(ledger, run, root, ledger.calls.last_number, "calls")
        calls = ledger.calls.of_run(record.id)
    if as_json:
        print_json([_as_json(record, call) for call in calls])
    else:
        _introduce(console, record)
        show_calls(console, calls)


def _as_json(record: RunRecord, call: CallRecord) -> dict[str, object]:
    return asdict(call) | {"scope": json.loads(record.scope)}


def _introduce(console: Console, record: RunRecord) -> None:
    scope = (f", {key} {value}" for key, value in json.loads(record.scope).items())
    about = f"{record.id} in {record.root}, under {record.policy}{''.join(scope)}"
    console.print(labelled("Run ", about, "bold", "bold"))


def _follow(ledger: Ledger, run: str | None, root: str) -> Iterator[tuple[RunRecord, CallRecord]]:
    def wanted() -> list[RunRecord]:
        return (
            [ledger.runs.get(run)] if run else ledger.runs.of_root(locations.workspace_root(root))
        )

    @cache
    def if_wanted(run_id: str) -> RunRecord | None:
        return next((record for record in wanted() if record.id == run_id), None)

    position, seen = ledger.calls.end(), set()
    for record in [record for record in wanted() if ledger.calls.last_number(record.id)][:1]:
        for call in ledger.calls.of_run(record.id):
            if call.outcome or record.status != "running":
                seen.add((call.run, call.number))
                yield record, call
    while True:
        has_ended = run is not None and ledger.runs.get(run).status != "running"
        calls, position = ledger.calls.ended_after(position)
        for call in calls:
            if (its_run := if_wanted(call.run)) and (call.run, call.number) not in seen:
                yield its_run, call
        if has_ended:
            return
        time.sleep(_POLL_S)
