"""A commit whose hooks have passed: the decision on what they changed, and its recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import anyio

from harness_tools.errors import ToolError
from harness_tools.git import lfs
from harness_tools.git.amendment import Amendment
from harness_tools.git.basis import Basis
from harness_tools.git.hooks import Hooks
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.program import nul_separated
from harness_tools.git.repository import Repository
from harness_tools.results import clip, count
from harness_tools.tool import Context, Preview

STALE = "The files, the branch or a hook have changed. Repeat the call."


@dataclass(frozen=True)
class CommitPlan:
    """All that an approval is bound to, besides the message."""

    branch: str
    basis: Basis
    tree: str
    hooks: Hooks


@dataclass(frozen=True)
class Recorded:
    """A commit that has been made."""

    commit: str
    files: Sequence[str]
    notes: Sequence[str]
    """What has become of the operation that was under way."""


@dataclass(frozen=True)
class ReadyCommit:
    """An approved commit, as its hooks have left it."""

    plan: CommitPlan
    approved: Sequence[str]
    """The files that differ between HEAD and the plan's tree."""
    resolved: Sequence[str]
    """Files to update in the user's index, even if the commit leaves them as they were."""
    message: bytes
    amendment: Amendment | None

    async def permit(self, context: Context) -> None:
        """Have what the hooks staged decided. Raises `ToolError` unless it may be committed."""
        if not (amendment := self.amendment):
            return
        actions = await anyio.to_thread.run_sync(
            lambda: list(amendment.actions(context, set(self.approved)))
        )
        preview = Preview(
            f"commit what hooks changed in {count(len(amendment.changes), 'file')} "
            f"to {self.plan.branch}",
            "The hooks have run, and staged this on top of the commit's own changes.\n\n"
            f"{indented(self.message.decode(errors='replace'))}\n{amendment.diff}",
            "diff",
            binding=repr((self.plan, amendment.tree)),
        )
        try:
            await context.permit(actions, lambda: preview)
        except ToolError as error:
            raise ToolError(error.code, f"A hook staged further changes. {error.message}") from None

    async def record(self, repository: Repository) -> Recorded:
        """Make the commit, move the branch to it, and end the operation that it concludes."""
        plan, basis = self.plan, self.plan.basis
        git = repository.git_with(as_user=True)  # for the name in the reflog
        tree, files, to_stage = plan.tree, self.approved, self.approved
        if self.amendment:
            await self.amendment.store(repository)
            tree = self.amendment.tree
            files, to_stage = await self._amended_files(repository, tree)
        commit = await repository.users_commit(tree, basis.parents, self.message, basis.author)
        now = await Basis.of(repository, amend=basis.amends), await repository.branch()
        if now != (basis, plan.branch):
            raise ToolError("stale", STALE)
        subject = clip(self.message.decode(errors="replace").partition("\n")[0], 200)
        # The index goes first: it is the likelier to be locked, and staging alone harms nothing.
        with anyio.CancelScope(shield=True):
            if to_stage := [*to_stage, *self.resolved]:  # with no path, git would reset them all
                from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
                # Without its filter, an LFS file would go on looking changed.
                filtering = lfs.filter_options(await repository.git.configuration())
                await repository.git.output(
                    *filtering,
                    "reset",
                    "--quiet",
                    *from_stdin,
                    commit,
                    stdin=nul_separated(to_stage),
                )
            reason = f"{basis.reflog_label}: {subject}"
            await git.output("update-ref", "-m", reason, "HEAD", commit, basis.head or "")
            try:
                notes = await basis.conclude(repository)
            except ToolError as error:
                notes = [
                    f"The commit stands, but the {basis.operation} is not ended. {error.message}"
                ]
        return Recorded(commit, files, notes)

    async def _amended_files(
        self, repository: Repository, tree: str
    ) -> tuple[list[str], list[str]]:
        """The files that the commit changes, and those of them to update in the user's index."""
        git, base = repository.git, await repository.tree_of(self.plan.basis.head)
        names = ("-z", "--name-only", "--relative", SUBMODULES_UNENTERED)
        files = await git.fields("diff-tree", "-r", *names, base, tree)
        if not files and not self.plan.basis.may_be_empty:
            raise ToolError("invalid", "The hooks took back every change. See git_status.")
        # What the user has staged of a file that only a hook brought in may be nowhere else.
        theirs = {*await git.fields("diff-index", "--cached", *names, base, "--")}
        theirs.difference_update(self.approved)
        return files, [path for path in files if path not in theirs]


def indented(message: str) -> str:
    return "".join(f"    {line}\n" for line in message.splitlines())
