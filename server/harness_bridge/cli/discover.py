"""harness discover"""

import json
from dataclasses import asdict

import anyio
import click
from rich.table import Table

from harness_bridge import discovery
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.terminal import one_line, open_console


@click.command()
@root_option
@json_option
def discover(root: str, as_json: bool) -> None:
    """List the harnesses: where each is installed, its version, and whether it is signed in."""
    found = anyio.run(discovery.discover, root)
    if as_json:
        click.echo(json.dumps([asdict(harness) for harness in found], indent=2))
        return
    table = Table("ID", "Name", "Version", "Login", "Isolation", box=None, pad_edge=False)
    for harness in found:
        version = one_line(harness.version or "unknown") if harness.installed else "not installed"
        table.add_row(harness.id, harness.name, version, harness.auth, harness.isolation)
    open_console().print(table)
