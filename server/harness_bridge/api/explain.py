"""Takes a call as far as the decision, and no further."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import anyio

from harness_bridge.base.budget import DEFAULT_BUDGET_S
from harness_bridge.base.scope import Scope, scope_key
from harness_bridge.errors import BridgeError
from harness_bridge.gate import Caller
from harness_bridge.gate.policy_checker import PolicyChecker
from harness_bridge.ledger.changes import CallJournal
from harness_bridge.ledger.runs import RunRecord
from harness_bridge.project import Project
from harness_bridge.toolset.builtin import open_toolset
from harness_policy import Action, Category, Decision, Verdict
from harness_tools.errors import ToolError
from harness_tools.tool import Context, Tool
from harness_tools.workspace.stamps import Stamps


async def explain_call(
    project: Project, name: str, arguments: Mapping[str, Any]
) -> dict[str, Decision]:
    """Each action of the call in words, with what a new run would decide. Never empty."""
    ledger, policy, workspace = project.ledger, project.policy, project.workspace
    # In no table: it gives the grants their root, and has no changes.
    run = RunRecord("", workspace.root, scope_key(Scope()), None, "", time.time(), None, "", 0, {})
    async with open_toolset(project, run) as toolset:
        checker = PolicyChecker(policy, toolset.facts, partial(ledger.grants.in_force, run))
        context = Context(
            tool=name,
            number=0,
            workspace=workspace,
            stamps=Stamps(),
            journal=CallJournal(ledger.changes, run),
            may_read=checker.reader(name),
            deadline=anyio.current_time() + DEFAULT_BUDGET_S,
            progress=Caller().progress,
        )
        try:
            actions = await _actions(project, toolset.tools, arguments, context)
        except ToolError as error:
            if error.code not in ("outside_root", "denied"):
                raise BridgeError(f"The call would fail before any decision: {error}") from None
            guard = "root" if error.code == "outside_root" else name
            return {name: Decision(Verdict.DENY, f"built-in guard ({guard})", error.message)}
    decisions = {str(action): decision for action, decision in checker.decide(actions).items()}
    return decisions or {name: Decision(Verdict.ALLOW, "having no effect outside its run")}


async def _actions(
    project: Project, tools: Sequence[Tool[Any]], arguments: Mapping[str, Any], context: Context
) -> Sequence[Action]:
    upstream, separator, _ = context.tool.partition("__")
    if separator and upstream in project.policy.settings.upstreams:
        return [Action(Category.EXTERNAL, context.tool)]  # its server is not started
    for tool in tools:
        if tool.name == context.tool:
            call = tool.begin(tool.validate(arguments), context)
            await call.name_actions()
            return call.actions
    names = ", ".join(tool.name for tool in tools)
    raise BridgeError(f"The policy decides on no tool {context.tool!r}. Use one of: {names}.")
