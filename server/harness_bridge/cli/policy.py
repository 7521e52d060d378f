"""harness policy check, explain and schema"""

import json
from datetime import date

import anyio
import click
from rich.text import Text

from harness_bridge.cli.options import json_option, policy_option, root_option
from harness_bridge.cli.record import print_json
from harness_bridge.cli.ui.terminal import labelled, open_console
from harness_bridge.errors import BridgeError
from harness_bridge.project import open_project
from harness_policy import Decision, Layer, Verdict, json_schema, strictest
from harness_tools.results import count

_STYLES = {Verdict.ALLOW: "green", Verdict.ASK: "yellow", Verdict.DENY: "red"}


@click.group()
def policy() -> None:
    """Check a policy, or explain what it would decide."""


@policy.command()
@click.argument("file", required=False, type=click.Path())
@root_option
@policy_option
def check(file: str | None, root: str, policy: str | None) -> None:
    """Load every layer of the policy, and run its rules' own examples. FILE is like --policy."""
    if file and policy:
        raise click.UsageError("Give FILE or --policy, not both.")
    with open_project(root, file or policy) as project:
        loaded = project.policy
    console = open_console()
    console.print(labelled("Base   ", _describe(loaded.base)))
    for layer in loaded.upper:
        console.print(labelled("Limits ", _describe(layer)))
    expired = [
        f"{rule.decision.source} expired on {rule.table.expires}."
        for layer in (loaded.base, *loaded.upper)
        for rule in layer.rules
        if rule.table.expires and rule.table.expires < date.today()
    ]
    for notice in (*expired, *loaded.notices):
        console.print(labelled("Note   ", notice, "yellow"))
    console.print("The policy is valid.", style="green")


def _describe(layer: Layer) -> str:
    examples = sum(len(rule.table.matches + rule.table.not_matches) for rule in layer.rules)
    return f"{layer.name}: {count(len(layer.rules), 'rule')}, {count(examples, 'example')}"


@policy.command()
@click.argument("tool")
@click.argument("arguments", metavar="JSON", default="{}")
@root_option
@policy_option
@json_option
def explain(tool: str, arguments: str, root: str, policy: str | None, as_json: bool) -> None:
    """Say what a call would get, and from which rule. The call is neither made nor recorded.

    \b
    For example:
      harness policy explain cmd_run '{"argv": ["git", "push"]}'
    """
    from harness_bridge.api.explain import explain_call  # brings in every tool

    try:
        parsed = json.loads(arguments)
    except ValueError as error:
        raise BridgeError(
            f"The arguments are not JSON: {error}. Put them in single quotes."
        ) from None
    if not isinstance(parsed, dict):
        raise BridgeError('The arguments must be a JSON object, like {"path": "README.md"}.')
    with open_project(root, policy) as project:
        decisions = anyio.run(explain_call, project, tool, parsed)
        notices = project.policy.notices
    overall = strictest(decisions.values())
    if as_json:
        actions = [{"action": action, **_as_json(its)} for action, its in decisions.items()]
        print_json({**_as_json(overall), "actions": actions, "notices": notices})
        return
    console = open_console()
    for action, its in decisions.items():
        console.print(labelled(f"{its.verdict!s:<6}", action, "bold", _STYLES[its.verdict]))
        remarks = [f"by {its.source}", its.reason]
        remarks += ["It is asked each time: no grant answers it."] * its.once_only
        remarks += ["It gets the network."] * (its.network and its.verdict < Verdict.DENY)
        for remark in filter(None, remarks):
            console.print(labelled("      ", remark))
    if len(decisions) > 1:
        console.print(Text.assemble("The call: ", (str(overall.verdict), _STYLES[overall.verdict])))
    for notice in notices:
        console.print(labelled("Note  ", notice, "yellow"))


def _as_json(decision: Decision) -> dict[str, object]:
    return {
        "verdict": str(decision.verdict),
        "rule": decision.source,
        "reason": decision.reason,
        "once_only": decision.once_only,
        "network": decision.network,
    }


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file, for an editor."""
    print_json(json_schema())
