"""A root, a policy and an approver, from which runs are started."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Self

from harness_bridge.approvals.requests import Answering
from harness_bridge.discovery.installed import manifest_of
from harness_bridge.errors import BridgeError
from harness_bridge.events import Event
from harness_bridge.gate.gate import DEFAULT_BUDGET_S
from harness_bridge.mcp.http import serve_http
from harness_bridge.mcp.server import BridgeServer
from harness_bridge.runs.feed import Feed
from harness_bridge.runs.launch import Task
from harness_bridge.runs.run import Run
from harness_bridge.runs.served import served_run
from harness_bridge.scope import Scope, scope_key
from harness_bridge.setting import open_setting
from harness_bridge.tasks import background_tasks


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(repr=False)
    run: str
    _feed: Feed = field(repr=False)

    def events(self) -> AsyncIterator[Event]:
        return self._feed.read()


class Bridge:
    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        *,
        policy: str | Path | None = None,
        approver: Answering = "deny",
        scope: Scope | None = None,
    ) -> None:
        self._root, self._policy, self._answering = root, policy, approver
        self._scope = scope_key(scope or Scope())

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._setting = stack.enter_context(open_setting(self._root, self._policy))
            self._tasks = await stack.enter_async_context(background_tasks())
            self._stack = stack.pop_all()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> bool | None:
        return await self._stack.__aexit__(kind, error, trace)

    async def start(self, harness: str, prompt: str, *, model: str | None = None) -> Run:
        setting, task = self._setting, Task(manifest_of(harness), prompt, model)
        if not prompt.strip():
            raise BridgeError("The prompt is empty. Say what the harness should do.")
        if self._answering == "deny" and setting.policy.is_fallback:
            raise BridgeError(
                "The default policy asks before each change, and nobody can be asked here. "
                "Choose one with --policy (read-only, coding or a file), or use --approvals queue."
            )
        root, policy = setting.workspace.root, setting.policy.base.name
        record = setting.ledger.runs.create(root, self._scope, harness, policy)
        run = Run(record.id, setting, self._answering, self._tasks)
        run._begin(task)
        return run

    @asynccontextmanager
    async def serve(self, *, call_budget: float = DEFAULT_BUDGET_S) -> AsyncIterator[Endpoint]:
        feed = Feed()
        async with (
            served_run(self._setting, self._scope, self._answering, call_budget, feed.add) as (
                run,
                gate,
            ),
            serve_http(BridgeServer(gate)) as address,
        ):
            yield Endpoint(address.url, address.token, run, feed)
