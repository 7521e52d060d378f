"""A root, a policy and an approver, from which runs are started."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

from harness_bridge.base.arguments import expect, expect_seconds
from harness_bridge.base.budget import DEFAULT_BUDGET_S
from harness_bridge.base.requests import Approver
from harness_bridge.base.scope import Scope, scope_key
from harness_bridge.errors import BridgeError
from harness_bridge.harnesses.installed import manifest_of
from harness_bridge.mcp.http import serve_http
from harness_bridge.mcp.server import BridgeServer
from harness_bridge.project import open_project, policy_reference
from harness_bridge.runs.checkouts import add_worktree, is_ours
from harness_bridge.runs.feed import EventFeed
from harness_bridge.runs.resuming import resumed
from harness_bridge.runs.run import Run, check_prompt
from harness_bridge.runs.served import BACKLOG, Endpoint, served_run
from harness_bridge.runs.setup import RunSetup
from harness_bridge.runs.terms import Terms
from harness_bridge.runs.verdict import Require, ensure_checks
from harness_bridge.toolset.host import HostTool
from harness_tools.process.tasks import background_tasks


class Bridge:
    """Use it as `async with Bridge(...) as bridge`. Leaving the block cancels what still runs.

    Args:
        root: The workspace.
        policy: A preset's name or a policy file. By default the project's trusted file, else the
            user's, else `ask`.
        approver: Who answers when the policy asks: an async function, the queue (`harness
            approve`), or nobody.
        tools: The host's own tools.
        scope: On whose behalf the runs work.
        credentials: Gives the value of a credential that an upstream in the policy refers to.
            It may be async. By default these are environment variables.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        *,
        policy: str | Path | None = None,
        approver: Approver | Literal["queue", "deny"] = "deny",
        tools: Iterable[HostTool] = (),
        scope: Scope | None = None,
        credentials: Callable[[str], str | Awaitable[str | None] | None] | None = None,
    ) -> None:
        if not (callable(approver) or approver in ("queue", "deny")):
            raise BridgeError("The approver must be an async function, 'queue' or 'deny'.")
        if not (credentials is None or callable(credentials)):
            raise BridgeError("credentials must be a function from a name to its value.")
        expect("root", root, str | os.PathLike, "a folder")
        expect("policy", policy, str | Path | None, "a preset's name or a file")
        expect("tools", tools, Iterable, "a list of HostTool")
        expect("scope", scope, Scope | None, "a Scope(...)")
        for name, value in vars(scope or Scope()).items():
            expect(f"Scope.{name}", value, str | None, "a string")
        self._root, self._policy, self._approver = root, policy, approver
        self._tools, self._scope = list(tools), scope or Scope()
        self._credentials = credentials or os.environ.get
        self._opened: RunSetup | None = None

    async def __aenter__(self) -> Self:
        if self._opened:
            raise BridgeError("The bridge is open already. Share it, or make another.")
        async with AsyncExitStack() as stack:
            project = stack.enter_context(open_project(self._root, self._policy))
            _check_tools(self._tools, project.policy.settings.upstreams)
            self._tasks = await stack.enter_async_context(background_tasks())
            tools = [tool._tool for tool in self._tools]
            self._opened = RunSetup(
                project, scope_key(self._scope), self._approver, tools, self._credentials
            )
            self._stack = stack.pop_all()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        self._setup.closed.set()
        self._opened = None
        return await self._stack.__aexit__(kind, error, traceback)

    @property
    def _setup(self) -> RunSetup:
        if self._opened is None:
            raise BridgeError("The bridge is not open. Use it inside `async with Bridge(...)`.")
        return self._opened

    async def start(
        self,
        harness: str,
        prompt: str,
        *,
        model: str | None = None,
        timeout: float | None = None,
        schema: Mapping[str, Any] | None = None,
        require: Require | None = None,
        worktree: bool = False,
        resume: str | None = None,
    ) -> Run:
        """Launch a harness with the bridge as its only way to the workspace, and return at once.

        Args:
            harness: An id, as `discover` reports them.
            model: By default the harness's own.
            timeout: Seconds after which a turn fails.
            schema: A JSON Schema that the result's `output` must match.
            require: What else must hold for a turn to count as finished.
            worktree: Work on a new branch in a git worktree, and leave the root alone.
            resume: The id of an earlier run, which gets another turn. It keeps its model, timeout,
                schema and requirements, except those that are given here.
        """
        setup, manifest = self._setup, manifest_of(harness)
        check_prompt(prompt)
        expect("resume", resume, str | None, "a run's id")
        memory: dict[str, Any] = {"checkout": str(setup.project.workspace.root)}
        if resume:
            memory, project = resumed(setup, resume, harness, self._policy)
            setup = replace(setup, project=project)
            if worktree and not is_ours(project.workspace.root):
                raise BridgeError(f"Run {resume} did not begin in a worktree. Start a new run.")
        if setup.answering == "deny" and setup.project.policy.is_fallback:
            raise BridgeError(
                "The default policy asks before each change, and nobody can be asked here. "
                "Choose one with --policy (read-only, coding or a file), or use --approvals queue."
            )
        terms = Terms.agree(
            memory,
            policy=policy_reference(self._policy),
            model=model,
            timeout=timeout,
            schema=schema,
            require=require,
        )
        if terms.require.checks:
            ensure_checks(setup.project, memory)
        if worktree and not resume:
            workspace, notices = await add_worktree(setup.project.workspace)
            setup = replace(
                setup, project=replace(setup.project, workspace=workspace), notices=notices
            )
        run = resume or setup.new_run(harness).id
        return Run(run, manifest, setup, terms, self._tasks, prompt)

    @asynccontextmanager
    async def serve(
        self, *, call_budget: float = DEFAULT_BUDGET_S, ask_client: bool = False
    ) -> AsyncIterator[Endpoint]:
        """Serve the tools as one run, for a client that the host starts itself.

        The policy then governs these tools only: a client with a shell of its own can go round it.

        Args:
            call_budget: Seconds after which a call answers, done or not.
            ask_client: Put approvals to the MCP client, where it can show them.
        """
        expect_seconds("call_budget", call_budget)
        feed = EventFeed(BACKLOG)
        async with (
            served_run(self._setup, call_budget, feed) as (turn, gate),
            serve_http(BridgeServer(gate, ask_client=ask_client)) as address,
        ):
            yield Endpoint(address.url, address.token, turn.record.id, feed)


def _check_tools(tools: Iterable[HostTool], upstreams: Iterable[str]) -> None:
    names = set()
    for tool in tools:
        if not isinstance(tool, HostTool):
            raise BridgeError(f"{tool!r} is not a tool. Wrap it: HostTool(function).")
        if tool.name in names or tool.name.partition("__")[0] in upstreams:
            raise BridgeError(f"{tool.name} clashes with another tool or an upstream. Rename it.")
        names.add(tool.name)
