"""Writes, trusts and checks policy files. These functions wait for the disk and the ledger."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import tomlkit

from harness_bridge.errors import BridgeError, RefusalError
from harness_bridge.project import open_project, open_workspace, project_layer
from harness_policy import PROJECT_FILE, Layer, project_files
from harness_policy import json_schema as policy_schema
from harness_tools.project.checks import Check, detect_checks

__all__ = ["LayerSummary", "check_policy", "init_policy", "policy_schema", "trust_policy"]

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


@dataclass(frozen=True)
class LayerSummary:
    """A layer of a policy that has loaded, and whose examples hold."""

    name: str
    rules: int
    examples: int


def init_policy(root: str) -> tuple[Path, list[str]]:
    """Write and trust a policy that allows the project's checks. Returns its path, and those."""
    with open_workspace(root) as (workspace, ledger):
        if (files := project_files(workspace.root)) and files[0].parent != workspace.root:
            raise RefusalError(
                f"{files[0]} applies here already, and a new file would take its place. "
                "Read it, then run `harness trust`."
            )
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
    return path, commands


def trust_policy(root: str) -> Mapping[Path, str]:
    """Trust the project's policy as it stands. Returns the text of each of its files."""
    with open_workspace(root) as (workspace, ledger):
        layer = project_layer(workspace.root)
        ledger.trust.pin(Path(layer.name).parent, layer.digest)
    return layer.files


def check_policy(root: str, chosen: str | None) -> tuple[list[LayerSummary], list[str]]:
    """Load the policy. Returns its layers, the base first, and what the user should know."""
    with open_project(root, chosen) as project:
        layers = [project.policy.base, *project.policy.upper]
    expired = [
        f"{rule.decision.source} expired on {rule.table.expires}."
        for layer in layers
        for rule in layer.rules
        if rule.table.expires and rule.table.expires < date.today()
    ]
    return list(map(_summary, layers)), [*expired, *project.policy.notices]


def _summary(layer: Layer) -> LayerSummary:
    examples = sum(len(rule.table.matches + rule.table.not_matches) for rule in layer.rules)
    return LayerSummary(layer.name, len(layer.rules), examples)


def _commands(checks: Sequence[Check]) -> list[str]:
    # The project chose these words, and in a rule a `*` or a `...` would stand for others too.
    plain = (
        c.argv for c in checks if not any("*" in w or w in ("...", "|", "||", "&&") for w in c.argv)
    )
    return list(dict.fromkeys(filter(str.isprintable, map(shlex.join, plain))))
