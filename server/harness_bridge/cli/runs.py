"""harness runs"""

import json
from typing import Any

import click

from harness_bridge.base import locations
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.record import local_time, open_ledger, print_json
from harness_bridge.cli.ui.terminal import listing, open_console
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.runs import RunRecord


@click.command()
@root_option
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every root.")
@json_option
def runs(root: str, everywhere: bool, as_json: bool) -> None:
    """List this root's runs, the latest first."""
    with open_ledger() as ledger:
        records = ledger.runs.of_root(None if everywhere else locations.workspace_root(root))
        described = [_describe(ledger, record) for record in records]
    if as_json:
        print_json(described)
    elif described:
        headings = ["Run", "Started", "Harness", "Status", "Calls", "Files", *["Root"] * everywhere]
        open_console().print(listing(headings, (_row(run)[: len(headings)] for run in described)))
    else:
        click.echo("There are no runs yet." if everywhere else "There are no runs here yet.")


def _describe(ledger: Ledger, record: RunRecord) -> dict[str, Any]:
    return {
        "id": record.id,
        "root": str(record.root),
        "scope": json.loads(record.scope),
        "harness": record.harness,
        "policy": record.policy,
        "status": record.status,
        "started": record.started,
        "finished": record.finished,
        "turns": record.turn,
        "calls": ledger.calls.last_number(record.id),
        "changed_files": ledger.changes.changed_files(record.id),
    }


def _row(run: dict[str, Any]) -> list[str]:
    counts = str(run["calls"]), str(len(run["changed_files"]))
    harness = run["harness"] or "(served)"
    return [run["id"], local_time(run["started"]), harness, run["status"], *counts, run["root"]]
