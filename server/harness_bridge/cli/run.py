"""harness run: its options. They load without the server, so that help and completion are quick."""

from pathlib import Path
from typing import Any

import click

from harness_bridge.api.preloading import preload_server
from harness_bridge.cli.options import HARNESS, SECONDS, policy_option, root_option


@click.command(context_settings={"allow_extra_args": True})
@click.argument("harness", type=HARNESS, metavar="ID")
@click.argument("prompt", default="-", metavar="[PROMPT|-]")
@root_option
@policy_option
@click.option(
    "--attach",
    "attachments",
    multiple=True,
    type=click.Path(readable=False),
    metavar="FILE",
    help="Give the model an image or a text file with the prompt. May be repeated.",
)
@click.option(
    "--instructions",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Tell the model what this file says, before the project's instructions.",
)
@click.option("--model", metavar="NAME", help="Default: the harness's own.")
@click.option(
    "--approvals",
    type=click.Choice(["terminal", "queue", "deny"]),
    help="Who answers when the policy asks. Default: terminal if there is one, else deny.",
)
@click.option(
    "--continue", "latest", is_flag=True, help="As --resume, with this harness's latest run here."
)
@click.option(
    "--resume",
    metavar="RUN",
    help="Add a turn to an earlier run. It keeps every option that you do not give again,"
    " except --attach, --approvals and --json.",
)
@click.option(
    "--effort",
    type=click.Choice(["low", "medium", "high", "xhigh", "max"]),
    help="How hard the model thinks. Default: the harness's own.",
)
@click.option(
    "--max-calls",
    type=click.IntRange(min=0),
    metavar="N",
    help="Fail the turn if the model makes more than N calls.",
)
@click.option("--timeout", type=SECONDS, metavar="S", help="Fail the turn after S seconds.")
@click.option(
    "--check/--no-check",
    default=None,
    help="Then run the project's checks; a failure fails the run.",
)
@click.option(
    "--schema",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON Schema that the run's output must match.",
)
@click.option(
    "--recipe",
    metavar="NAME|FILE",
    help="Instructions and requirements for a kind of task: code, debug, frontend, document, the"
    " read-only plan, research, review and security, or your own.",
)
@click.option(
    "--attempts",
    type=int,
    metavar="N",
    help="Tell the model which requirement failed, and let it try up to N times in all.",
)
@click.option("--worktree", is_flag=True, help="Work on a new branch, in a git worktree.")
@click.option(
    "--subagents/--no-subagents",
    default=None,
    help="Let the model start sub-agents, which also have only the bridge.",
)
@click.option("--repo", metavar="URL", help="Work in a new clone, and print the diff.")
@click.option("--json", "as_json", is_flag=True, help="Print one event a line.")
@click.pass_context
def run(context: click.Context, /, **options: Any) -> None:
    """Run one turn of a harness, with the bridge as its only way to the workspace.

    ID is a harness's id, as `harness discover` lists them. Without PROMPT, or with -, the prompt
    is read from standard input. /NAME stands for that slash command of the project.

    \b
    harness run claude "Fix the failing test"
    harness run codex --policy coding --check < task.md
    """
    if context.args:
        raise click.UsageError("The prompt is one argument. Put it in quotes.")
    if context.get_parameter_source("root") is click.core.ParameterSource.DEFAULT:
        options["root"] = None
    if options["repo"] is not None and (options["root"], options["resume"]) != (None, None):
        raise click.UsageError("--repo makes a new root, so it goes without --root and --resume.")
    if options["latest"] and (options["resume"], options["repo"]) != (None, None):
        raise click.UsageError("--continue finds the run, so it goes without --resume and --repo.")
    preload_server()
    from harness_bridge.cli.running import run_turn

    context.exit(run_turn(**options))
