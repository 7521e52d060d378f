"""harness grants"""

import json

import click

from harness_bridge.base import locations
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.record import local_time, open_ledger, print_json
from harness_bridge.cli.ui.terminal import escape_line, listing, open_console
from harness_bridge.errors import RefusalError
from harness_bridge.ledger.grants import GrantRecord


@click.group(invoke_without_command=True, subcommand_metavar="[revoke ID]")
@root_option
@json_option
@click.pass_context
def grants(context: click.Context, root: str, as_json: bool) -> None:
    """List the approvals that are remembered for this root."""
    if context.invoked_subcommand:
        return
    with open_ledger() as ledger:
        records = ledger.grants.of_root(locations.workspace_root(root))
    if as_json:
        print_json(list(map(_as_json, records)))
    elif records:
        open_console().print(listing(["ID", "Allows", "For", "Since"], map(_as_row, records)))
    else:
        click.echo("Nothing is remembered here.")


@grants.command()
@click.argument("grant_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
def revoke(grant_id: int) -> None:
    """Forget grant ID. That holds at once, also for a run under way."""
    with open_ledger() as ledger:
        grant = ledger.grants.revoke(grant_id)
    if grant is None:
        raise RefusalError(f"There is no grant {grant_id}. `harness grants` lists them.")
    click.echo(f"Revoked: {escape_line(str(grant))}")


def _as_json(record: GrantRecord) -> dict[str, object]:
    return {
        "id": record.id,
        "category": record.grant.category,
        "subject": record.grant.subject,
        "run": record.run,
        "scope": json.loads(record.scope),
        "created": record.created,
    }


def _as_row(record: GrantRecord) -> list[str]:
    scope = (f"{key} {value}" for key, value in json.loads(record.scope).items())
    holder = ", ".join([f"run {record.run}" if record.run else "always", *scope])
    return [str(record.id), str(record.grant), holder, local_time(record.created)]
