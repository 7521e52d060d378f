"""harness grants"""

import click

from harness_bridge import GrantInfo, Records
from harness_bridge.api.display import escape_line
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.records import asynchronous
from harness_bridge.cli.ui.formats import local_time, print_json, scope_words
from harness_bridge.cli.ui.terminal import listing, open_console


@click.group(invoke_without_command=True, subcommand_metavar="[revoke ID]")
@root_option
@json_option
@click.pass_context
@asynchronous
async def grants(context: click.Context, root: str, as_json: bool) -> None:
    """List the approvals that are remembered for this root."""
    if context.invoked_subcommand:
        return
    async with Records(root) as records:
        found = await records.grants()
    if as_json:
        print_json(found)
    elif found:
        open_console().print(listing(["ID", "Allows", "For", "Since"], map(_row, found)))
    else:
        click.echo("Nothing is remembered here.")


@grants.command()
@click.argument("grant_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
@asynchronous
async def revoke(grant_id: int) -> None:
    """Forget grant ID. That holds at once, also for a run under way."""
    async with Records() as records:
        grant = await records.revoke(grant_id)
    click.echo(f"Revoked: {escape_line(grant.summary)}")


def _row(grant: GrantInfo) -> list[str]:
    holder = ", ".join([f"run {grant.run}" if grant.run else "always", *scope_words(grant.scope)])
    return [str(grant.id), grant.summary, holder, local_time(grant.created)]
