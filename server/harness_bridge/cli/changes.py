"""harness diff, undo and redo"""

import os
from collections.abc import Sequence

import click

from harness_bridge import RecordedRun
from harness_bridge.api.display import escape_line
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.records import asynchronous, chosen_run
from harness_bridge.cli.ui.formats import print_json
from harness_bridge.cli.ui.terminal import print_patch
from harness_bridge.errors import RefusalError

_run_argument = click.argument("run", required=False)
_turn_option = click.option("--turn", type=click.IntRange(min=1), metavar="N", help="Only turn N.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only list what would change.")


@click.command()
@_run_argument
@root_option
@_turn_option
@asynchronous
async def diff(run: str | None, root: str, turn: int | None) -> None:
    """Print what RUN changed, by default this root's latest run with changes.

    Into a file or a pipe, this is a patch for `git apply`.
    """
    async with chosen_run(run, root, "changes") as found:
        print_patch(await found.diff(turn=turn))


@click.command()
@_run_argument
@root_option
@_turn_option
@click.option(
    "--path",
    "paths",
    multiple=True,
    type=click.Path(),
    metavar="P",
    help="Only this file or folder, relative to the root. May be repeated.",
)
@_dry_run_option
@json_option
@asynchronous
async def undo(
    run: str | None, root: str, turn: int | None, paths: Sequence[str], dry_run: bool, as_json: bool
) -> None:
    """Take back what RUN changed, by default this root's latest run with changes.

    Your own later changes to other lines are kept. If you changed the same lines, nothing is
    touched. Commits, external tools and ignored files that a command changed are not covered.
    """
    async with chosen_run(run, root, "changes") as found:
        restored = await found.undo(turn=turn, paths=paths, dry_run=dry_run)
        left = {} if paths else await found.left_by_undo(turn=turn)
    for path, reason in left.items():
        click.echo(f"Left {escape_line(path)}: {reason}. Name it with --path to undo it.", err=True)
    if not restored:
        raise RefusalError(f"Run {found.id} has nothing to undo. `harness runs` lists the others.")
    _report(found, root, restored, "Would restore" if dry_run else "Restored", as_json)


@click.command()
@_run_argument
@root_option
@_dry_run_option
@json_option
@asynchronous
async def redo(run: str | None, root: str, dry_run: bool, as_json: bool) -> None:
    """Take back the latest undo of RUN, by default this root's latest run that has one."""
    async with chosen_run(run, root, "undo") as found:
        redone = await found.redo(dry_run=dry_run)
    if not redone:
        raise RefusalError(f"Run {found.id} has nothing to redo.")
    _report(found, root, redone, "Would redo" if dry_run else "Redid", as_json)


def _report(run: RecordedRun, root: str, paths: list[str], verb: str, as_json: bool) -> None:
    if as_json:
        print_json(paths)
        return
    is_here = os.fspath(run.root) == os.path.realpath(root)
    for path in paths:
        click.echo(f"{verb} {escape_line(path if is_here else os.path.join(run.root, path))}")
