"""harness open: its options, which load without the server, so that help is quick."""

from typing import Any

import click

from harness_bridge.api.preloading import preload_server
from harness_bridge.cli.options import HARNESS, policy_option, root_option


@click.command(context_settings={"allow_extra_args": True})
@click.argument("harness", type=HARNESS, metavar="ID")
@click.argument("prompt", default="", metavar="[PROMPT]")
@root_option
@policy_option
@click.option("--model", metavar="NAME", help="Default: the harness's own.")
@click.option(
    "--continue", "latest", is_flag=True, help="Go on with this harness's latest run here."
)
@click.option("--resume", metavar="RUN", help="Go on with an earlier run, also one of `run`.")
@click.option("--worktree", is_flag=True, help="Work on a new branch, in a git worktree.")
@click.pass_context
def open(context: click.Context, /, **options: Any) -> None:
    """Open a harness's own interface, with the bridge as its only way to the workspace.

    ID is claude, codex or opencode. Each prompt that you send is a turn, which can be reviewed
    and undone by itself. Approvals appear on top of the interface.

    \b
    harness open claude
    harness open codex --continue
    """
    if context.args:
        raise click.UsageError("The prompt is one argument. Put it in quotes.")
    if options["latest"] and options["resume"] is not None:
        raise click.UsageError("--continue finds the run, so it goes without --resume.")
    if context.get_parameter_source("root") is click.core.ParameterSource.DEFAULT:
        options["root"] = None
    preload_server()
    from harness_bridge.cli.opening import converse

    context.exit(converse(**options))
