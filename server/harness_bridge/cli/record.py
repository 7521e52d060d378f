"""What the commands that read the record share."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime

import click

from harness_bridge.base import locations
from harness_bridge.errors import RefusalError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.runs import RunRecord


@contextmanager
def open_ledger() -> Iterator[Ledger]:
    with closing(Ledger(locations.state_folder())) as ledger:
        yield ledger


def chosen_run(
    ledger: Ledger, run: str | None, root: str, has: Callable[[str], object], what: str
) -> RunRecord:
    """The named run, or else the root's latest that `has` any of `what`."""
    if run is not None:
        return ledger.runs.get(run)
    folder = locations.workspace_root(root)
    for record in ledger.runs.of_root(folder):
        if has(record.id):
            return record
    raise RefusalError(f"No run in {folder} has {what} yet. `harness runs --all` lists all runs.")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def local_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"
