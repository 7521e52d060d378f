"""What a bridge brings to each of its runs, and the gate that a turn gets from it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio

from harness_bridge.base.requests import Answering
from harness_bridge.gate import Gate
from harness_bridge.gate.approvals import Approvals
from harness_bridge.gate.turn import Turn
from harness_bridge.ledger.runs import RunRecord
from harness_bridge.project import Project
from harness_bridge.runs.assembly import open_gate
from harness_bridge.toolset.upstream_connection import Credentials
from harness_bridge.toolset.upstreams import open_upstreams
from harness_bridge.toolset.user_ask import user_ask
from harness_tools.tool import Tool


@dataclass(frozen=True)
class RunSetup:
    project: Project
    scope: str
    answering: Answering
    tools: Sequence[Tool[Any]]
    credentials: Credentials
    notices: Sequence[str] = ()
    closed: anyio.Event = field(default_factory=anyio.Event)
    """Set when the bridge's block is left."""

    def new_run(self, harness: str | None) -> RunRecord:
        root, policy = self.project.workspace.root, self.project.policy.base.name
        return self.project.ledger.runs.create(root, self.scope, harness, policy)

    def bare_gate(self, turn: Turn, budget_s: float) -> AbstractAsyncContextManager[Gate]:
        """With the built-in tools alone, for calls that we make ourselves."""
        return open_gate(self.project, turn, Approvals(turn, self.answering), budget_s=budget_s)

    @asynccontextmanager
    async def gate(
        self, turn: Turn, budget_s: float, more_tools: Sequence[Tool[Any]] = ()
    ) -> AsyncIterator[Gate]:
        approvals = Approvals(turn, self.answering)
        tools = [*self.tools, *more_tools]
        notices = list(self.notices)
        if approvals.can_ask:
            tools.append(user_ask())
        async with AsyncExitStack() as stack:
            if self.project.policy.settings.upstreams:
                cwd = turn.ledger.runs.private_folder(turn.record.id) / "upstreams"
                upstreams = open_upstreams(self.project, self.credentials, cwd)
                proxied, left_out = await stack.enter_async_context(upstreams)
                tools += proxied
                notices += left_out
            yield await stack.enter_async_context(
                open_gate(
                    self.project,
                    turn,
                    approvals,
                    budget_s=budget_s,
                    extra_tools=tools,
                    notices=notices,
                )
            )
