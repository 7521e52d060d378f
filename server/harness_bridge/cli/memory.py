"""harness memory"""

import click

from harness_bridge import MemoryInfo, Records
from harness_bridge.api.display import escape_line
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.records import asynchronous
from harness_bridge.cli.ui.formats import local_time, print_json, scope_words
from harness_bridge.cli.ui.terminal import listing, open_console


@click.group(invoke_without_command=True, subcommand_metavar="[forget ID]")
@root_option
@json_option
@click.pass_context
@asynchronous
async def memory(context: click.Context, root: str, as_json: bool) -> None:
    """List the notes that runs have kept for later runs in this root."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"root": root}}
        return
    async with Records(root) as records:
        found = await records.memories()
    if as_json:
        print_json(found)
    elif found:
        open_console().print(listing(["ID", "From", "Since", "Note"], map(_row, found)))
    else:
        click.echo("No run has kept a note here.")


@memory.command()
@click.argument("memory_id", metavar="ID", type=click.IntRange(1, 2**63 - 1))
@root_option
@asynchronous
async def forget(memory_id: int, root: str) -> None:
    """Forget note ID. A run under way has been told it already."""
    async with Records(root) as records:
        forgotten = await records.forget(memory_id)
    click.echo(f"Forgot: {escape_line(forgotten.text)}")


def _row(note: MemoryInfo) -> list[str]:
    author = ", ".join([f"run {note.run}", *scope_words(note.scope)])
    return [str(note.id), author, local_time(note.created), note.text]
