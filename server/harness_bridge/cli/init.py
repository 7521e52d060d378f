"""harness init and harness trust"""

import sys

import click

from harness_bridge.api.first_policy import HOST_WARNING, survey_project, write_policy
from harness_bridge.api.policies import trust_policy
from harness_bridge.cli.options import root_option
from harness_bridge.cli.ui.terminal import labelled, open_console, quoted


@click.command()
@root_option
@click.option(
    "--hosts/--no-hosts",
    default=None,
    help="Let commands connect to the hosts that the project's lock files and settings name. "
    "Default: ask at a terminal, else write the rule as a comment.",
)
def init(root: str, hosts: bool | None) -> None:
    """Write a short policy that allows this project's checks, and trust it."""
    survey, console = survey_project(root), open_console()
    for note in survey.notes:
        console.print(labelled("Note ", note, "yellow"))
    if survey.hosts and hosts is None and sys.stdin.isatty() and console.file.isatty():
        console.print("The project's files name these hosts:")
        for host, source in survey.hosts.items():
            console.print(labelled("  ", f"{host} ({source})"))
        console.print(HOST_WARNING)
        hosts = click.confirm("Let commands connect to them without asking?")
    path = write_policy(survey, allow_hosts=bool(hosts))
    console.print(labelled("Wrote and trusted ", str(path), label_style="bold"))
    for check in survey.checks:
        console.print(labelled("  allows ", check))
    for host in survey.hosts:
        console.print(labelled("  allows connections to " if hosts else "  asks about ", host))
    if survey.hosts and not hosts:
        console.print("To allow those hosts, uncomment their rule and run `harness trust`.")


@click.command()
@root_option
def trust(root: str) -> None:
    """Put this project's policy in force as it stands, with every file that it extends.

    After any change to them, only their deny rules, ask rules and secrets count, until they are
    trusted again. Read them first: a policy can allow commands and start upstream servers.
    """
    console = open_console()
    for path, text in trust_policy(root).items():
        console.print(labelled("Trusted ", str(path), label_style="bold"))
        lines = (line for line in text.split("\n") if line.strip()[:1] not in ("", "#"))
        console.print(quoted("\n".join(lines)))
