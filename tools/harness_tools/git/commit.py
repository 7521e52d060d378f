"""git_commit: the named paths as they are now, and nothing else."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
from pydantic import Field

from harness_policy import Category, Decision, Verdict
from harness_tools.errors import ToolError
from harness_tools.git.hooks import ChangeTracking, HookRunner, Hooks
from harness_tools.git.omissions import why_empty
from harness_tools.git.porcelain import StatusEntry, read_state
from harness_tools.git.repository import Repository
from harness_tools.git.staging import CommitIndex, nul_separated, scratch_folder
from harness_tools.process.offloading import (
    FEW_PATHS,
    offload,
)
from harness_tools.results import Result, clip, count, valid_unicode
from harness_tools.sandbox import Sandbox
from harness_tools.text.diffs import readable_diff
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Preview, Tool, ToolCall
from harness_tools.workspace.paths import Location, Workspace, require_shallow

_MAX_MESSAGE = 100_000
_NOTHING_TO_COMMIT = "Those paths are unchanged or ignored. git_status shows what can be committed."
_STALE = "Nothing was committed: the files, the branch or a hook have changed. Repeat the call."


class CommitArguments(Arguments):
    """The arguments of git_commit."""

    message: str = Field(max_length=_MAX_MESSAGE)
    paths: list[str] = Field(min_length=1, max_length=1_000)


@dataclass(frozen=True)
class _Plan:
    """All that an approval is bound to, besides the message."""

    branch: str
    parent: str | None
    tree: str
    hooks: Hooks


class GitCommit(ToolCall):
    """A call of git_commit. The tree is built again after approval, and must be the same."""

    def __init__(
        self,
        sandbox: Sandbox,
        watching: ChangeTracking,
        arguments: CommitArguments,
        context: Context,
    ) -> None:
        self._sandbox, self._watching, self._context = sandbox, watching, context
        self._message = arguments.message.strip()
        if not self._message or "\0" in self._message:
            raise ToolError("invalid", "The message is empty or holds NUL. Say what changed.")
        self._message = f"{valid_unicode(self._message)}\n"
        self._given = arguments.paths

    async def name_actions(self) -> None:
        """Name each changed file under the given paths, so that each is decided on its own."""
        self._named = await offload(self._resolve, unless=len(self._given) <= FEW_PATHS)
        repository = self._repository()
        state = await read_state(repository, [place.path for place in self._named])
        self._items, self._hooks = state.items, await Hooks.of(repository)
        await anyio.to_thread.run_sync(self._name_actions)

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

    async def _plan_commit(self, repository: Repository, stage: CommitIndex) -> _Plan:
        if (operation := repository.operation) not in (None, "bisect"):
            raise ToolError("failed", f"A {operation} is under way. Ask the user to finish it.")
        # Without its filter, a large or an encrypted file would be committed as it is.
        if filtered := await stage.filtered(self._files):
            raise ToolError(
                "failed",
                f"{quoted(filtered[0])} needs a git filter, and none runs. Leave it to the user.",
            )
        parent, branch = await repository.head(), await _branch(repository)
        tree = await stage.fill(await repository.tree_of(parent), self._files, self._removed)
        return _Plan(branch, parent, tree, await Hooks.of(repository))

    def preview(self) -> Preview:
        if not self._hooks.digests:
            hooks = "No hooks run."
        else:
            where = "in" if self._sandbox.active else "with"
            hooks = (
                f"Hooks in {quoted(str(self._hooks.folder))}: {self._hooks}. "
                f"They run {where} {self._sandbox.description}."
            )
        message = "".join(f"    {line}\n" for line in self._message.splitlines())
        return Preview(
            f"commit {count(len(self._files), 'file')} to {self._plan.branch}",
            f"{hooks}\n\n{message}\n{self._diff}",
            "diff",
            binding=repr(self._plan),
        )

    async def apply(self) -> Result:
        repository = self._repository()
        async with scratch_folder() as scratch:
            plan = await self._plan_commit(repository, CommitIndex(repository, scratch))
            if plan != self._plan or plan.hooks != self._hooks:
                raise ToolError("stale", _STALE)
            runner = HookRunner(
                self._hooks, self._sandbox, self._watching, repository.top, self._context
            )
            try:
                message = await self._run_hooks(repository, runner, scratch)
            except ToolError as error:
                lines = [f"Nothing was committed. {error.message}", *runner.report]
                raise ToolError(error.code, "\n".join(lines)) from None
        commit = await self._record(self._repository(), message)
        lines = [f"Committed {commit[:12]} to {plan.branch}: {count(len(self._files), 'file')}."]
        lines += [clip("\n".join(f"  {quoted(path)}" for path in self._files[:200]), 10_000)]
        if self._unchanged:
            unchanged = ", ".join(quoted(place.path) for place in self._unchanged)
            lines.append(f"[Unchanged or ignored, so not in it: {clip(unchanged, 1_000)}]")
        try:
            await runner.run("post-commit", env={})
        except ToolError as error:
            lines.append(f"The commit stands. {error.message}")
        return Result("\n".join([*lines, *runner.report]))

    async def _run_hooks(self, repository: Repository, runner: HookRunner, scratch: Path) -> bytes:
        """Run the hooks before a commit, and return the message as they leave it.

        Nothing else that they write gets committed.
        """
        if not self._hooks.digests:
            return self._message.encode()
        stage = CommitIndex(repository, scratch, await repository.shared_folder() / "objects")
        message = scratch / "COMMIT_EDITMSG"
        message.write_bytes(self._message.encode())
        run = partial(runner.run, env=stage.env, writable=[scratch])
        await run("pre-commit")
        await run("prepare-commit-msg", str(message), "message")
        await run("commit-msg", str(message))
        if not await stage.holds(self._plan.tree):
            raise ToolError(
                "stale", "A hook staged other content. Look at git_diff, then repeat the call."
            )
        # A hook may have left a link here, to a file that it could not read itself.
        with Workspace(scratch).open(message.name) as file:
            return file.read(8 * _MAX_MESSAGE)

    async def _record(self, repository: Repository, message: bytes) -> str:
        git, plan = repository.git_with(as_user=True), self._plan
        signed = await git.line("config", "--type=bool", "--default=false", "commit.gpgSign")
        options = ["-p", plan.parent] if plan.parent else []
        if signed == "true":
            options.append("--gpg-sign")
        commit = await git.line("commit-tree", *options, plan.tree, stdin=message)
        if (await repository.head(), await _branch(repository)) != (plan.parent, plan.branch):
            raise ToolError("stale", _STALE)
        subject = clip(self._message.partition("\n")[0], 200)
        # The index goes first: it is the likelier to be locked, and staging alone harms nothing.
        with anyio.CancelScope(shield=True):
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            await repository.git.output(
                "reset", "--quiet", *from_stdin, commit, stdin=nul_separated(self._files)
            )
            await git.output(
                "update-ref", "-m", f"commit: {subject}", "HEAD", commit, plan.parent or ""
            )
        return commit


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


async def _branch(repository: Repository) -> str:
    return await repository.git.line("branch", "--show-current") or "a detached HEAD"


def git_commit(sandbox: Sandbox, watching: ChangeTracking) -> Tool[CommitArguments]:
    return Tool(
        "git_commit",
        "Commit these files or folders as they are now, new and deleted files included. "
        "Whatever else is staged stays staged.",
        CommitArguments,
        partial(GitCommit, sandbox, watching),
        [Category.COMMIT],
    )
