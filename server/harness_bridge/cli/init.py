"""harness init and harness trust"""

import shlex
from collections.abc import Sequence

import click
import tomlkit

from harness_bridge.cli.options import root_option
from harness_bridge.cli.ui.terminal import labelled, open_console, quoted
from harness_bridge.errors import BridgeError, RefusalError
from harness_bridge.project import open_workspace, project_layer
from harness_policy import PROJECT_FILE
from harness_tools.project.checks import Check, detect_checks

_TEMPLATE = """\
# What a coding agent may do here. Of the rules that match, the strictest wins: deny, ask, allow.
# After a change, run `harness policy check`, then `harness trust`.
version = 1

# Reading is allowed. Writing, deleting and committing ask. Everything else is denied.
# With "coding", writing and deleting are allowed, and everything else asks.
extends = "ask"

# Files that no tool may read, besides .env files, private keys and credential files.
# secrets = ["config/production.yml"]

{checks}

# Paths start at the root. Write **/ for any depth.
# [[allow]]
# category = "write"
# paths = ["src/", "tests/"]

# [[deny]]
# category = ["write", "delete"]
# paths = ["**/migrations/"]
# reason = "Generate migrations with the migrate command."
"""
_CHECKS = """\
# The checks that were found. They run code that the agent wrote, so a sandbox matters.
# End one with " ..." to allow further arguments.
[[allow]]
commands = [
{commands}]"""
_NO_CHECKS = """\
# No checks were found. Name yours; a last ... allows further arguments.
# [[allow]]
# commands = ["make test ..."]"""


@click.command()
@root_option
def init(root: str) -> None:
    """Write a short policy that allows this project's checks, and trust it."""
    with open_workspace(root) as (workspace, ledger):
        path, commands = workspace.root / PROJECT_FILE, _commands(detect_checks(workspace))
        listed = "".join(f"    {tomlkit.string(command).as_string()},\n" for command in commands)
        text = _TEMPLATE.format(checks=_CHECKS.format(commands=listed) if listed else _NO_CHECKS)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            raise RefusalError(f"{path} exists. Read it, then run `harness trust`.") from None
        except OSError as error:
            raise BridgeError(f"{path} cannot be written: {error.strerror}.") from None
        ledger.trust.pin(workspace.root, project_layer(workspace.root).digest)
    console = open_console()
    console.print(labelled("Wrote and trusted ", str(path), label_style="bold"))
    for command in commands:
        console.print(labelled("  allows ", command))


def _commands(checks: Sequence[Check]) -> list[str]:
    # The project chose these words, and in a rule a `*` or a `...` would stand for others too.
    plain = (
        c.argv for c in checks if not any("*" in w or w in ("...", "|", "||", "&&") for w in c.argv)
    )
    return list(dict.fromkeys(filter(str.isprintable, map(shlex.join, plain))))


@click.command()
@root_option
def trust(root: str) -> None:
    """Put this project's policy in force as it stands, with every file that it extends.

    After any change to them, only their deny rules, ask rules and secrets count, until they are
    trusted again. Read them first: a policy can allow commands and start upstream servers.
    """
    with open_workspace(root) as (workspace, ledger):
        layer = project_layer(workspace.root)
        ledger.trust.pin(workspace.root, layer.digest)
    console = open_console()
    for path, text in layer.files.items():
        console.print(labelled("Trusted ", str(path), label_style="bold"))
        lines = (line for line in text.split("\n") if line.strip()[:1] not in ("", "#"))
        console.print(quoted("\n".join(lines)))
