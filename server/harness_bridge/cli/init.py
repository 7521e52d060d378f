"""harness init and harness trust"""

import click

from harness_bridge.api.policies import init_policy, trust_policy
from harness_bridge.cli.options import root_option
from harness_bridge.cli.ui.terminal import labelled, open_console, quoted


@click.command()
@root_option
def init(root: str) -> None:
    """Write a short policy that allows this project's checks, and trust it."""
    path, commands = init_policy(root)
    console = open_console()
    console.print(labelled("Wrote and trusted ", str(path), label_style="bold"))
    for command in commands:
        console.print(labelled("  allows ", command))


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
