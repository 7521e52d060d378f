"""Options that several commands share."""

import click

SECONDS = click.FloatRange(min=0, max=1e9, min_open=True)

root_option = click.option(
    "--root",
    default=".",
    type=click.Path(),
    metavar="DIR",
    help="The workspace. Default: the current folder.",
)
policy_option = click.option(
    "--policy",
    type=click.Path(),
    metavar="FILE|PRESET",
    help="A policy file, or read-only, ask or coding. Default: the project's trusted policy, "
    "else yours, else ask.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
