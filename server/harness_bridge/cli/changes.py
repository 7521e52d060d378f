"""harness diff, undo and redo"""

import os
import sys
from collections.abc import Sequence

import click

from harness_bridge import undo as changes
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.record import chosen_run, open_ledger, print_json
from harness_bridge.cli.ui.terminal import escape_line, open_console, quoted
from harness_bridge.errors import RefusalError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.runs import RunRecord
from harness_bridge.undo.history import in_effect

_run_argument = click.argument("run", required=False)
_turn_option = click.option("--turn", type=click.IntRange(min=1), metavar="N", help="Only turn N.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only list what would change.")


@click.command()
@_run_argument
@root_option
@_turn_option
def diff(run: str | None, root: str, turn: int | None) -> None:
    """Print what RUN changed, by default this root's latest run with changes.

    Into a file or a pipe, this is a patch for `git apply`.
    """
    with open_ledger() as ledger:
        patch = changes.run_diff(ledger, _run(ledger, run, root).id, turn=turn)
    if not sys.stdout.isatty():
        click.echo(patch, nl=False)
    elif patch:
        open_console().print(quoted(patch.decode(errors="surrogateescape"), diff=True))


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
def undo(
    run: str | None, root: str, turn: int | None, paths: Sequence[str], dry_run: bool, as_json: bool
) -> None:
    """Take back what RUN changed, by default this root's latest run with changes.

    Your own later changes to other lines are kept. If you changed the same lines, nothing is
    touched. Commits, external tools and ignored files that a command changed are not covered.
    """
    with open_ledger() as ledger:
        record = _run(ledger, run, root)
        restored = changes.undo(ledger, record.id, turn=turn, paths=paths, dry_run=dry_run)
        if not paths:
            _mention_what_stays(ledger, record, turn)
    if not restored:
        raise RefusalError(f"Run {record.id} has nothing to undo. `harness runs` lists the others.")
    _report(record, root, restored, "Would restore" if dry_run else "Restored", as_json)


@click.command()
@_run_argument
@root_option
@_dry_run_option
@json_option
def redo(run: str | None, root: str, dry_run: bool, as_json: bool) -> None:
    """Take back the latest undo of RUN, by default this root's latest run that has one."""
    with open_ledger() as ledger:

        def has_undo(run_id: str) -> bool:
            return any(step.origin == "undo" for step in ledger.changes.steps(run_id))

        record = chosen_run(ledger, run, root, has_undo, "an undo")
        redone = changes.redo(ledger, record.id, dry_run=dry_run)
    if not redone:
        raise RefusalError(f"Run {record.id} has nothing to redo.")
    _report(record, root, redone, "Would redo" if dry_run else "Redid", as_json)


def _run(ledger: Ledger, run: str | None, root: str) -> RunRecord:
    return chosen_run(ledger, run, root, ledger.changes.exist_for, "changes")


def _mention_what_stays(ledger: Ledger, record: RunRecord, turn: int | None) -> None:
    steps = in_effect(ledger.changes, record, turn)
    for path in sorted({step.path for step in steps if step.origin == "background"}):
        click.echo(
            f"Left {escape_line(path)}: it changed during a background command, perhaps by your hand. "
            "Name it with --path to undo it.",
            err=True,
        )


def _report(record: RunRecord, root: str, paths: list[str], verb: str, as_json: bool) -> None:
    if as_json:
        print_json(paths)
        return
    is_here = os.fspath(record.root) == os.path.realpath(root)
    for path in paths:
        click.echo(f"{verb} {escape_line(path if is_here else os.path.join(record.root, path))}")
