"""harness diff, undo and redo"""

import os
from collections.abc import Sequence

import click

from harness_bridge import UndoResult
from harness_bridge.api.display import count, escape_line, quoted_path
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.records import asynchronous, chosen_run
from harness_bridge.cli.ui.diffstat import diffstat
from harness_bridge.cli.ui.formats import print_json
from harness_bridge.cli.ui.terminal import open_console, print_patch
from harness_bridge.errors import RefusalError

_run_argument = click.argument("run", required=False)
_turn_option = click.option("--turn", type=click.IntRange(min=1), metavar="N", help="Only turn N.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only list what would change.")


@click.command()
@_run_argument
@root_option
@_turn_option
@click.option("--stat", is_flag=True, help="Only count each file's added and removed lines.")
@asynchronous
async def diff(run: str | None, root: str, turn: int | None, stat: bool) -> None:
    """Print what RUN changed, by default this root's latest run with changes.

    Into a file or a pipe, this is a patch for `git apply`.
    """
    async with chosen_run(run, root, "changes") as found:
        patch = await found.diff(turn=turn)
    if not stat:
        print_patch(patch)
    elif patch:
        open_console().print(diffstat(patch))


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
    touched. What cannot be taken back without a loss is left and named, with exit code 1.
    Commits, external tools and ignored build output are not covered.
    """
    async with chosen_run(run, root, "changes") as found:
        done = await found.undo(turn=turn, paths=paths, dry_run=dry_run)
        calls = [call for call in await found.calls() if turn in (None, call.turn)]
    if commits := sum((call.tool, call.outcome) == ("git_commit", "ok") for call in calls):
        click.echo(
            f"Undo changes only files. The run's {count(commits, 'commit')} will stay.", err=True
        )
    if done.note:
        click.echo(done.note, err=True)
    if not (done or done.left):
        raise RefusalError(f"Run {found.id} has nothing to undo. `harness runs` lists the others.")
    verbs = ("Would restore", "Would remove") if dry_run else ("Restored", "Removed")
    _report(root, done, verbs, as_json)
    if done.observed and not (dry_run or as_json):
        click.echo("If a change marked * was your own, `harness redo` brings it all back.")
    for path, reason in done.left.items():
        click.echo(escape_line(f"Left {quoted_path(path)}: {reason}."), err=True)
    if done.left:
        raise RefusalError(f"The undo is partial: {count(len(done.left), 'path')} not taken back.")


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
    _report(root, redone, ("Would redo",) * 2 if dry_run else ("Redid",) * 2, as_json)


def _report(root: str, done: UndoResult, verbs: tuple[str, str], as_json: bool) -> None:
    """Print each path after one of two verbs: for a path that is written, and one that is gone."""
    if as_json:
        print_json(done)
        return
    is_here = os.fspath(done.root) == os.path.realpath(root)
    for path in done:
        name = escape_line(quoted_path(path if is_here else os.path.join(done.root, path)))
        mark = " * seen during a command" if path in done.observed else ""
        click.echo(f"{verbs[path in done.removed]} {name}{mark}")
