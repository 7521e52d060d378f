"""What the model is told when a call is refused: by what, and how to get on."""

import json
from collections.abc import Collection

from harness_bridge.base.requests import Answer
from harness_bridge.gate.policy_checker import PolicyChecker
from harness_policy import Action, Category, Decision
from harness_tools.errors import ToolError
from harness_tools.network.addresses import means_here
from harness_tools.text.quoting import quoted
from harness_tools.tool import describe
from harness_tools.workspace.paths import scratch_hint


def by_policy(action: Action, decision: Decision, checker: PolicyChecker) -> ToolError:
    if action.category is Category.OUTSIDE:
        advice = decision.reason or f"Use a path inside {checker.facts.root}."
        return _denial(f"Denied by {decision.source}. {advice}", [action])
    advice = decision.reason or "Find another way, or ask the user to change the policy."
    if action.category is Category.COMMAND and (allowed := checker.runnable_commands()):
        advice += f" Commands that the policy names: {'; '.join(allowed[:20])}."
    return _denial(f"Denied: {describe(action)}, by {decision.source}. {advice}", [action])


def with_nobody_to_ask(asks: Collection[Action], rule: str | None) -> ToolError:
    return _denial(
        f"This needs approval, by {rule}, and nobody can be asked in this run. "
        "Do what you can without it, and tell the user.",
        asks,
    )


def by_user(asks: Collection[Action], answer: Answer) -> ToolError:
    advice = answer.text or "Do not repeat the call; ask what they want instead."
    return _denial(f"The user said no. {advice}", asks)


def _denial(message: str, actions: Collection[Action]) -> ToolError:
    for action in actions:
        if action.category is Category.OUTSIDE:
            name = action.alias or action.path or ""  # not where a link leads, which tells of files
            message = f"{quoted(name)} is outside the workspace. {message}{scratch_hint(name)}"
            return ToolError("outside_root", message)
    hosts = [action.host or "" for action in actions if action.category is Category.CONNECT]
    if any(map(means_here, hosts)):  # a rule would open every port
        message += " For a service of this machine, the user can add its port to sandbox.forward."
    elif hosts:
        rule = f'[[allow]] category = "connect", hosts = {json.dumps(hosts)}'
        message += f" This rule would allow it, where no other denies or asks: {rule}"
    return ToolError("denied", message)
