"""harness attach, harness detach"""

import difflib
from functools import partial
from pathlib import Path

import anyio
import click

from harness_bridge.base import locations
from harness_bridge.cli.options import HARNESS, SECONDS, policy_option, root_option
from harness_bridge.cli.ui.terminal import escape_line, open_console, quoted
from harness_bridge.errors import BridgeError
from harness_bridge.harnesses.attaching import Ran, Rewritten, configure, serve_command
from harness_bridge.harnesses.installed import manifest_of
from harness_bridge.project import open_project, policy_reference
from harness_manifests import Manifest
from harness_manifests.attaching import ServerCommand

_harness_argument = click.argument("harness", type=HARNESS, metavar="ID")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the steps, and take none.")


@click.command()
@_harness_argument
@root_option
@policy_option
@click.option(
    "--call-budget",
    type=SECONDS,
    metavar="S",
    help="Seconds after which a call answers, done or not. Default: that of `harness serve`.",
)
@_dry_run_option
def attach(
    harness: str, root: str, policy: str | None, call_budget: float | None, dry_run: bool
) -> None:
    """Add the bridge to a harness that you start yourself.

    The policy then governs the bridge's tools only. The harness keeps its own, with which it can
    go round the policy and even answer the queue. `harness run` leaves it no other way.
    """
    manifest = manifest_of(harness)
    with open_project(root, policy) as project:  # a mistake is shown now, not lost in a harness
        folder = project.workspace.root
    options = []
    if chosen := policy_reference(policy):
        options += ["--policy", chosen]
    if call_budget:
        if call_budget > manifest.call_budget_s:
            limit = f"{manifest.call_budget_s:g}"
            raise BridgeError(f"{manifest.name} would not wait so long. Use at most {limit}.")
        options += ["--call-budget", f"{call_budget:g}"]
    changed = _configure(manifest, folder, serve_command(folder, options), dry_run)
    say = open_console().print
    state = "is already" if not changed else "would be" if dry_run else "is now"
    say(escape_line(f"{manifest.name} {state} attached to {folder}."), style="bold", soft_wrap=True)
    say(" ".join(filter(None, [manifest.attached.reach, manifest.caveat])))
    say(
        f"\nThe policy governs the bridge's tools only. {manifest.name} keeps its own, with which "
        "it can go round the policy and even answer the queue.",
        style="yellow",
    )
    say(f"To turn those off, {manifest.attached.native_tools_off}", soft_wrap=True)
    say(f"To leave it no way but the bridge: harness run {manifest.id}", soft_wrap=True)


@click.command()
@_harness_argument
@root_option
@_dry_run_option
def detach(harness: str, root: str, dry_run: bool) -> None:
    """Take out what `harness attach` added to a harness's configuration."""
    manifest, folder = manifest_of(harness), locations.workspace_root(root)
    changed = _configure(manifest, folder, None, dry_run)
    state = "was not attached to" if not changed else "is detached from"
    if changed and dry_run:
        state = "would be detached from"
    open_console().print(
        escape_line(f"{manifest.name} {state} {folder}."), style="bold", soft_wrap=True
    )


def _configure(manifest: Manifest, root: Path, server: ServerCommand | None, dry_run: bool) -> bool:
    """Returns whether there was anything to do."""
    console = open_console()
    told: dict[str, bool] = {}

    def tell(effect: Rewritten | Ran) -> None:
        if isinstance(effect, Ran):
            line = f"{'Would run' if dry_run else 'Ran'} {effect.command}"
        else:
            line = f"{'Would change' if dry_run else 'Changed'} {effect.path}"
        if line not in told:
            told[line] = isinstance(effect, Rewritten) or effect.is_change
            console.print(escape_line(line), style="dim", soft_wrap=True)
        if dry_run and isinstance(effect, Rewritten):
            # With no context, since the lines around may hold the user's keys.
            diff = difflib.unified_diff(effect.old.splitlines(), effect.new.splitlines(), n=0)
            console.print(quoted("\n".join(d for d in list(diff)[2:] if d[0] != "@"), diff=True))

    anyio.run(partial(configure, manifest, root, server, tell, dry_run=dry_run))
    return any(told.values())
