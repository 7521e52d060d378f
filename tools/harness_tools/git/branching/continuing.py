"""Lets git_commit go on with a rebase that is under way, under the same approval."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio

from harness_policy import Category, Decision
from harness_tools.errors import ToolError
from harness_tools.git.basis import stopped_pick
from harness_tools.git.branching.operation import OperationCall, file_actions
from harness_tools.git.branching.rebase import Todo, plan_continuation
from harness_tools.git.branching.trees import open_trees
from harness_tools.git.commit import CommitArguments
from harness_tools.git.repository import Repository
from harness_tools.git.staging import CommitIndex
from harness_tools.results import Result, clip
from harness_tools.text.diffs import readable_diff
from harness_tools.text.escaping import escape_line
from harness_tools.tool import Context, Preview, Tool, ToolCall
from harness_tools.workspace.paths import Location


class RebasingCommit(ToolCall):
    """The commit that resolves a conflict, if there is one, and then the remaining picks."""

    def __init__(self, commit: ToolCall, context: Context) -> None:
        self._commit, self._context = commit, context

    async def name_actions(self) -> None:
        context = self._context
        async with open_trees(context.workspace.root) as trees:
            self._todo = await Todo.read(trees)
            self._resolves = await stopped_pick(trees.repository) is not None
            self._foreseen = {context.action(Category.COMMIT, Location(".")): None}
            for entries in await self._todo.changes(trees):
                actions = await file_actions(context, trees.prefix, entries)
                self._foreseen |= dict.fromkeys(actions)
        if self._resolves:
            await self._commit.name_actions()
        self.actions = [*(self._commit.actions if self._resolves else ()), *self._foreseen]

    async def prepare(self, decision: Decision) -> None:
        if self._resolves:
            await self._commit.prepare(decision)
        self._diff = await self._asked_changes()

    async def _asked_changes(self) -> str:
        """What the remaining picks do to the files that are asked about in their own right."""
        context = self._context
        asked = await anyio.to_thread.run_sync(
            lambda: (
                {
                    action.path
                    for action in self._foreseen
                    if not context.allows(action) and context.may_read(action.path or ".")
                }
                - {"."}
            )
        )
        if not asked:
            return ""
        async with open_trees(context.workspace.root) as trees:
            repository = Repository(context.workspace.root)
            index = CommitIndex(repository, trees.new_path())
            changes = [
                change
                for commit in self._todo.picks
                for change in await index.changes(await trees.base_of(commit), commit)
                if change.path in asked
            ]
        return await anyio.to_thread.run_sync(readable_diff, changes)

    def preview(self) -> Preview:
        own = self._commit.preview() if self._resolves else Preview("continue the rebase")
        steps = [f"  {escape_line(clip(step.line, 200))}" for step in self._todo.steps]
        lines = [own.detail, "The rebase then goes on, with no hooks:", *steps, self._diff]
        detail = "\n".join(lines) if steps else own.detail
        return Preview(own.summary, detail, "diff", own.binding + repr(self._todo))

    async def apply(self) -> Result:
        if not self._resolves:
            return await self._continue()
        made = await self._commit.apply()
        try:
            rest = (await self._continue()).text
        except ToolError as error:
            rest = (
                f"The commit stands, but the rebase did not go on. {error.message}\n"
                "To go on with it, call git_commit with no arguments."
            )
        return Result(f"{made.text}\n{rest}")

    async def _continue(self) -> Result:
        planner = partial(plan_continuation, self._todo, after_conflict=self._resolves)
        call = OperationCall(planner, self._context)
        await call.name_actions()
        if unforeseen := [action for action in call.actions if action not in self._foreseen]:
            await call.rehearse()
            await self._context.permit(unforeseen, call.preview)
        return await call.apply()


def continuing_rebases(tool: Tool[CommitArguments]) -> Tool[CommitArguments]:
    return replace(tool, begin=partial(_begin, tool.begin))


def _begin(
    begin: Callable[[CommitArguments, Context], ToolCall],
    arguments: CommitArguments,
    context: Context,
) -> ToolCall:
    commit = begin(arguments, context)
    folder = Repository(context.workspace.root).git_folder
    # A pause at `edit` or `break` may be meant for several commits, so none of them ends it.
    is_bare = not (arguments.paths or arguments.amend or arguments.message)
    goes_on = is_bare or (folder / "MERGE_MSG").exists()
    is_rebasing = (folder / "rebase-merge").is_dir()
    return RebasingCommit(commit, context) if is_rebasing and goes_on else commit
