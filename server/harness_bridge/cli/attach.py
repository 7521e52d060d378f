"""harness attach, harness detach"""

import difflib
from functools import partial

import anyio
import click

from harness_bridge.api.attach import Caveat, Effect, Ran, Rewritten, attach_harness, detach_harness
from harness_bridge.api.catalog import manifests
from harness_bridge.api.display import escape_line
from harness_bridge.cli.options import HARNESS, SECONDS, policy_option, root_option
from harness_bridge.cli.ui.terminal import open_console, quoted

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
    go round the policy and even answer the queue. `harness open` leaves it no other way.
    """
    manifest, steps = manifests()[harness], _StepPrinter(dry_run)
    attaching = partial(attach_harness, policy=policy, call_budget=call_budget, dry_run=dry_run)
    folder = anyio.run(attaching, harness, root, steps.show)
    say = open_console().print
    state = "is already" if not steps.has_changed else "would be" if dry_run else "is now"
    say(escape_line(f"{manifest.name} {state} attached to {folder}."), style="bold", soft_wrap=True)
    say(" ".join(filter(None, [manifest.attached.reach, manifest.caveat])))
    say(
        f"\nThe policy governs the bridge's tools only. {manifest.name} keeps its own, with which "
        "it can go round the policy and even answer the queue.",
        style="yellow",
    )
    say(f"To turn those off, {manifest.attached.native_tools_off}", soft_wrap=True)
    launch = "open" if manifest.has_interface else "run"
    say(f"To leave it no way but the bridge: harness {launch} {manifest.id}", soft_wrap=True)


@click.command()
@_harness_argument
@root_option
@_dry_run_option
def detach(harness: str, root: str, dry_run: bool) -> None:
    """Take out what `harness attach` added to a harness's configuration."""
    manifest, steps = manifests()[harness], _StepPrinter(dry_run)
    folder = anyio.run(partial(detach_harness, harness, root, steps.show, dry_run=dry_run))
    state = "was not attached to" if not steps.has_changed else "is detached from"
    if steps.has_changed and dry_run:
        state = "would be detached from"
    open_console().print(
        escape_line(f"{manifest.name} {state} {folder}."), style="bold", soft_wrap=True
    )


class _StepPrinter:
    """Prints each step of attaching or detaching once, and notes whether any changed something."""

    def __init__(self, dry_run: bool) -> None:
        self.has_changed = False
        self._dry_run, self._console = dry_run, open_console()
        self._printed: set[str] = set()

    def show(self, step: Effect) -> None:
        if isinstance(step, Caveat):
            self._console.print(escape_line(step.text), style="yellow", soft_wrap=True)
            return
        if isinstance(step, Ran):
            line = f"{'Would run' if self._dry_run else 'Ran'} {step.command}"
        else:
            line = f"{'Would change' if self._dry_run else 'Changed'} {step.path}"
        if line not in self._printed:
            self._printed.add(line)
            self.has_changed |= isinstance(step, Rewritten) or step.is_change
            self._console.print(escape_line(line), style="dim", soft_wrap=True)
        if self._dry_run and isinstance(step, Rewritten):
            # With no context, since the lines around may hold the user's keys.
            diff = difflib.unified_diff(step.old.splitlines(), step.new.splitlines(), n=0)
            changed = "\n".join(line for line in list(diff)[2:] if line[0] != "@")
            self._console.print(quoted(changed, diff=True))
