"""What the model is told when a call is refused: by what, and how to get on."""

import json
from collections.abc import Iterable

from harness_bridge.base.requests import Answer
from harness_bridge.gate.policy_checker import PolicyChecker
from harness_policy import Action, Category, Decision
from harness_tools.errors import ToolError
from harness_tools.network.addresses import means_here
from harness_tools.tool import describe


def by_policy(action: Action, decision: Decision, checker: PolicyChecker) -> ToolError:
    advice = decision.reason or "Find another way, or ask the user to change the policy."
    if action.category is Category.COMMAND and (allowed := checker.runnable_commands()):
        advice += f" Commands that the policy names: {'; '.join(allowed[:20])}."
    return _denial(f"Denied: {describe(action)}, by {decision.source}. {advice}", [action])


def with_nobody_to_ask(asks: Iterable[Action], rule: str | None) -> ToolError:
    return _denial(
        f"This needs approval, by {rule}, and nobody can be asked in this run. "
        "Do what you can without it, and tell the user.",
        asks,
    )


def by_user(asks: Iterable[Action], answer: Answer) -> ToolError:
    advice = answer.text or "Do not repeat the call; ask what they want instead."
    return _denial(f"The user said no. {advice}", asks)


def _denial(message: str, actions: Iterable[Action]) -> ToolError:
    hosts = [action.host or "" for action in actions if action.category is Category.CONNECT]
    if any(map(means_here, hosts)):  # a rule would open every port
        message += " For a service of this machine, the user can add its port to sandbox.forward."
    elif hosts:
        rule = f'[[allow]] category = "connect", hosts = {json.dumps(hosts)}'
        message += f" This rule would allow it, where no other denies or asks: {rule}"
    return ToolError("denied", message)
