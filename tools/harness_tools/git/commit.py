"""git_commit: the named paths as they are now, and of what hooks stage only what is permitted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import anyio
from pydantic import Field

from harness_policy import Category, Decision, Verdict
from harness_tools.errors import ToolError
from harness_tools.git.amendment import Amendment
from harness_tools.git.hook_runner import ChangeTracking, HookRunner, excerpt
from harness_tools.git.hooks import Hooks
from harness_tools.git.omissions import why_empty
from harness_tools.git.porcelain import StatusEntry, read_state
from harness_tools.git.ready_commit import STALE, CommitPlan, ReadyCommit, indented
from harness_tools.git.repository import Repository
from harness_tools.git.staging import CommitIndex, scratch_folder
from harness_tools.process.offloading import (
    FEW_PATHS,
    offload,
)
from harness_tools.results import Result, clip, count, valid_unicode
from harness_tools.sandbox import Sandbox
from harness_tools.text.diffs import readable_diff
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Preview, Tool, ToolCall
from harness_tools.workspace.paths import Location, require_shallow
from harness_tools.workspace.writer import fingerprint

_MAX_MESSAGE = 100_000
_NOTHING_TO_COMMIT = "Those paths are unchanged or ignored. git_status shows what can be committed."
_REWRITTEN = (
    "A hook's git stashed, reset or removed files of this commit, so what it staged may lack some "
    "of their changes. Do not repeat the call. Tell the user, who can commit or fix the hook."
)


class CommitArguments(Arguments):
    """The arguments of git_commit."""

    message: str = Field(max_length=_MAX_MESSAGE)
    paths: list[str] = Field(min_length=1, max_length=1_000)


@dataclass(frozen=True)
class _Waiting:
    """A commit that waits for an answer about what its hooks staged.

    They have changed the files, so without this a repeated call would be a new commit to approve.
    """

    situation: object
    """What has to be the same for a call to count as its repetition."""
    ready: ReadyCommit


@dataclass
class _Memory:
    """What git_commit keeps between calls."""

    waiting: _Waiting | None = None


class GitCommit(ToolCall):
    """A call of git_commit. The tree is built again after approval, and must be the same."""

    def __init__(
        self,
        sandbox: Sandbox,
        watching: ChangeTracking,
        memory: _Memory,
        arguments: CommitArguments,
        context: Context,
    ) -> None:
        self._sandbox, self._watching, self._context = sandbox, watching, context
        self._message = arguments.message.strip()
        if not self._message or "\0" in self._message:
            raise ToolError("invalid", "The message is empty or holds NUL. Say what changed.")
        self._message = f"{valid_unicode(self._message)}\n"
        self._given, self._memory = arguments.paths, memory
        self._resumed: ReadyCommit | None = None

    async def name_actions(self) -> None:
        """Name each changed file under the given paths, so that each is decided on its own."""
        self._named = await offload(self._resolve, unless=len(self._given) <= FEW_PATHS)
        repository = self._repository()
        state = await read_state(repository, [place.path for place in self._named])
        self._items, self._hooks = state.items, await Hooks.of(repository)
        await anyio.to_thread.run_sync(self._name_actions)
        if (waiting := self._memory.waiting) and waiting.situation == await self._situation():
            # These were decided before the hooks ran. `apply` has the rest decided.
            self._resumed, self.actions = waiting.ready, []

    async def _situation(self) -> object:
        """The call, and the state of all that it would commit. No file is read for it."""
        repository, workspace = self._repository(), self._context.workspace
        items = (await read_state(repository, [place.path for place in self._named])).items
        files = await anyio.to_thread.run_sync(
            lambda: [(item, fingerprint(workspace.status(item.path))) for item in items]
        )
        place = await repository.head(), await repository.branch(), repository.operation
        return self._message, self._named, files, place, await Hooks.of(repository)

    def _resolve(self) -> list[Location]:
        return [self._context.workspace.resolve(path, follow=False) for path in self._given]

    def _name_actions(self) -> None:
        self._removed = _removed(self._items)
        self._files = sorted({p for item in self._items for p in (item.path, item.source) if p})
        for path in self._files:
            require_shallow(os.path.dirname(path))
        changed = _with_folders(self._files)
        self._unchanged = [place for place in self._named if place.path not in changed]
        places = [
            *map(Location, self._files),
            *self._unchanged,
            *(p for p in self._named if p.alias),
        ]
        caution = None
        if self._hooks.digests and not self._sandbox.active:
            caution = f"It runs hooks ({self._hooks}), and there is no sandbox."
        # What is committed is shown in the preview and stays in the history, so it is also read.
        self.actions = [
            *(self._context.action(Category.COMMIT, place, caution=caution) for place in places),
            *(self._context.action(Category.READ, place) for place in places),
        ]

    def _repository(self) -> Repository:
        return Repository(self._context.workspace.root)

    async def prepare(self, decision: Decision) -> None:
        if self._resumed:
            return
        repository = self._repository()
        await anyio.to_thread.run_sync(self._check_paths)
        if (await repository.git_with(as_user=True).run("var", "GIT_COMMITTER_IDENT")).code:
            raise ToolError("failed", "Git has no user.name and user.email. Ask the user for that.")
        async with scratch_folder() as scratch:
            stage = CommitIndex(repository, scratch, await repository.shared_folder() / "objects")
            self._plan = await self._plan_commit(repository, stage)
            base = await repository.tree_of(self._plan.parent)
            self._files = await stage.differing(base, self._plan.tree)
            if not self._files:  # a staged change that the file itself has taken back
                raise ToolError("invalid", _NOTHING_TO_COMMIT)
            if decision.verdict is Verdict.ASK:
                changes = await stage.changes(base, self._plan.tree)
                self._diff = await anyio.to_thread.run_sync(readable_diff, changes)

    def _check_paths(self) -> None:
        for place in self._unchanged:
            if self._context.workspace.status(place.path) is None:
                raise ToolError(
                    "not_found", f"{quoted(place.path)} does not exist. Check git_status."
                )
        if not self._files:
            reason = why_empty(self._context, (place.path for place in self._unchanged))
            raise ToolError("invalid", _NOTHING_TO_COMMIT + reason)
        for item in self._items:
            if objection := _objection(item):
                raise ToolError("failed", f"{quoted(item.path)} {objection}. Leave it to the user.")

    async def _plan_commit(self, repository: Repository, stage: CommitIndex) -> CommitPlan:
        if (operation := repository.operation) not in (None, "bisect"):
            raise ToolError("failed", f"A {operation} is under way. Ask the user to finish it.")
        await stage.require_unfiltered(self._files)
        parent, branch = await repository.head(), await repository.branch()
        tree = await stage.fill(await repository.tree_of(parent), self._files, self._removed)
        return CommitPlan(branch, parent, tree, await Hooks.of(repository))

    def preview(self) -> Preview:
        if not self._hooks.digests:
            hooks = "No hooks run."
        else:
            where = "in" if self._sandbox.active else "with"
            hooks = (
                f"Hooks in {quoted(str(self._hooks.folder))}: {self._hooks}. "
                f"They run {where} {self._sandbox.description}."
            )
        return Preview(
            f"commit {count(len(self._files), 'file')} to {self._plan.branch}",
            f"{hooks}\n\n{indented(self._message)}\n{self._diff}",
            "diff",
            binding=repr(self._plan),
        )

    async def apply(self) -> Result:
        runner = HookRunner(self._hooks, self._sandbox, self._watching, self._context)
        try:
            ready = self._resumed or await self._run_hooks(runner)
            commit, files = await self._permit_and_record(ready)
        except ToolError as error:
            lines = [f"Nothing was committed. {error.message}", *runner.report]
            raise ToolError(error.code, "\n".join(lines)) from None
        lines = [f"Committed {commit[:12]} to {ready.plan.branch}: {count(len(files), 'file')}."]
        lines += [clip("\n".join(f"  {quoted(path)}" for path in files[:200]), 6_000)]
        if self._unchanged and (left := {place.path for place in self._unchanged} - {*files}):
            unchanged = ", ".join(quoted(p.path) for p in self._unchanged if p.path in left)
            lines.append(f"[Unchanged or ignored, so not in it: {clip(unchanged, 1_000)}]")
        if ran := [name for name in ready.plan.hooks.digests if name != "post-commit"]:
            lines.append(f"Hooks passed: {', '.join(ran)}.")
        if (message := ready.message.decode(errors="replace")) != self._message:
            lines.append(f"Hooks changed the message to:\n{excerpt(indented(message), 1_000)}")
        if ready.amendment:
            lines.append(f"Hooks also staged this:\n{excerpt(ready.amendment.diff, 6_000)}")
        try:
            await runner.after_commit(commit)
        except ToolError as error:
            lines.append(f"The commit stands. {error.message}")
        return Result("\n".join([*lines, *runner.report]))

    async def _run_hooks(self, runner: HookRunner) -> ReadyCommit:
        repository = self._repository()
        async with scratch_folder() as scratch:
            stage = CommitIndex(repository, scratch)
            plan = await self._plan_commit(repository, stage)
            if plan != self._plan or plan.hooks != self._hooks:
                raise ToolError("stale", STALE)
            left = await runner.before_commit(stage, plan.tree, self._files, self._message.encode())
        if not left.message.strip() or b"\0" in left.message:
            raise ToolError("failed", "A hook left the message empty or with NUL. Tell the user.")
        amendment = await Amendment.checked(self._repository(), plan.tree, left.tree, left.pack)
        undone = runner.restored.intersection(self._files)
        if amendment and any(change.path in undone for change in amendment.changes):
            raise ToolError("failed", _REWRITTEN)
        return ReadyCommit(plan, self._files, left.message, amendment)

    async def _permit_and_record(self, ready: ReadyCommit) -> tuple[str, Sequence[str]]:
        if ready.amendment:
            self._memory.waiting = _Waiting(await self._situation(), ready)
            try:
                await ready.permit(self._context)
            except ToolError as error:
                if error.code != "approval_pending":
                    self._memory.waiting = None
                raise
            self._memory.waiting = None
        return await ready.record(self._repository())


def _with_folders(files: list[str]) -> set[str]:
    """These paths and every folder above them, up to `.`."""
    found = {"."} if files else set()
    for path in files:
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found


def _removed(items: list[StatusEntry]) -> set[str]:
    """Staged removals. After `git rm --cached`, an ignored file stays on disk and out of git."""
    deleted = {item.path for item in items if item.staged + item.unstaged == "D."}
    renamed = {item.source for item in items if item.source and item.staged == "R"}
    present = {item.path for item in items if item.staged + item.unstaged != "D."}
    return (deleted | renamed) - present


def _objection(item: StatusEntry) -> str | None:
    if item.in_conflict:
        return "has an unresolved conflict"
    return "is a repository of its own" if item.path.endswith("/") else None


def git_commit(sandbox: Sandbox, watching: ChangeTracking) -> Tool[CommitArguments]:
    return Tool(
        "git_commit",
        "Commit these files or folders as they are now, new and deleted files included. "
        "Whatever else is staged stays staged.",
        CommitArguments,
        partial(GitCommit, sandbox, watching, _Memory()),
        [Category.COMMIT],
    )
