"""harness runs"""

import click

from harness_bridge import Records, RunInfo
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.records import asynchronous
from harness_bridge.cli.ui.formats import local_time, print_json
from harness_bridge.cli.ui.terminal import listing, open_console

_PROMPT_WIDTH = 60


@click.command()
@root_option
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every root.")
@json_option
@asynchronous
async def runs(root: str, everywhere: bool, as_json: bool) -> None:
    """List this root's runs with what each was asked, the latest first."""
    async with Records(None if everywhere else root) as records:
        found = await records.runs()
    if as_json:
        print_json(found)
    elif found:
        rows = [_row(run, everywhere) for run in found]
        open_console().print(listing(list(rows[0]), (list(row.values()) for row in rows)))
    else:
        click.echo("There are no runs yet." if everywhere else "There are no runs here yet.")


def _row(run: RunInfo, with_root: bool) -> dict[str, str]:
    row = {
        "Run": run.id,
        "Started": local_time(run.started),
        "Harness": run.harness or ("" if run.prompt else "(served)"),
        "Status": run.status,
        "Calls": str(run.calls),
        "Files": str(len(run.changed_files)),
    }
    if with_root:
        row["Root"] = str(run.root)
    words = " ".join((run.prompt or "").split(maxsplit=_PROMPT_WIDTH)[:_PROMPT_WIDTH])
    return row | {"Prompt": words if len(words) <= _PROMPT_WIDTH else f"{words[:_PROMPT_WIDTH]}…"}
