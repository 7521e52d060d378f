"""Removes a run's worktree, unless somebody else's work would go with it."""

from collections.abc import Iterator

import anyio

from harness_bridge.errors import RefusalError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.changes import StoredEntry
from harness_bridge.ledger.runs import RunRecord
from harness_bridge.runs.worktrees.difference import Difference, difference_of
from harness_bridge.runs.worktrees.worktree import Worktree, as_refusal, worktree_of
from harness_bridge.undo.history import by_path
from harness_bridge.undo.plan import folders_of, plan_merge
from harness_tools.git.repository import Repository
from harness_tools.process.threads import open_in_thread
from harness_tools.text.changes import Entry
from harness_tools.text.quoting import quoted
from harness_tools.workspace.paths import Workspace

_NAMED = 50


async def discard_worktree(ledger: Ledger, run: RunRecord, *, force: bool) -> str | None:
    """Returns the branch, if that stays for the sake of its commits."""
    worktree = worktree_of(run, "discard")
    async with open_in_thread(ledger.runs.claim(run.id)):
        return await discard_claimed(ledger, run, worktree, force=force)


async def discard_claimed(
    ledger: Ledger, run: RunRecord, worktree: Worktree, *, force: bool
) -> str | None:
    """The same, for a caller that holds the run's turn."""
    for other in await anyio.to_thread.run_sync(ledger.runs.of_root, None):
        is_there = other.id != run.id and other.root.is_relative_to(worktree.place)
        if is_there and other.status == "running":
            raise RefusalError(
                f"Run {other.id} is working in that worktree. End it first.", code="busy"
            )
    with as_refusal():
        place = worktree.place
        if (place / ".git").is_file() and (Repository(place).git_folder / "locked").exists():
            raise RefusalError(f"The worktree is locked. Run `git worktree unlock {place.name}`.")
        if worktree.place.exists() and not force:
            await _require_no_loss(ledger, run, worktree)
        return await worktree.remove(with_commits=force)


async def _require_no_loss(ledger: Ledger, run: RunRecord, worktree: Worktree) -> None:
    forcing = "discard(force=True)"
    flags = {forcing: f"`harness discard {run.id} --force`"}
    repository = Repository(worktree.place) if (worktree.place / ".git").is_file() else None
    if not (repository and repository.git_folder.is_dir() and run.root.is_dir()):
        raise RefusalError(
            f"What {worktree.place} holds cannot be compared, since its repository or its root "
            f"is gone. Look at it, then use {forcing}.",
        )._with_flags(flags)
    named = ("--branches", "--tags", "--remotes")
    if commit := await repository.git.line("rev-list", "-1", "HEAD", "--not", *named):
        raise RefusalError(
            f"The worktree is at commit {commit[:12]}, which is on no branch. "
            f"Keep it with `git branch NAME {commit[:12]}`, or use {forcing}.",
        )._with_flags(flags)
    async with difference_of(ledger, run, worktree) as difference:
        paths = await anyio.to_thread.run_sync(_only_there, ledger, run, difference)
    if paths:
        lines = [f"  {quoted(path)}" for path in paths[:_NAMED]]
        if len(paths) > _NAMED:
            lines.append(f"  and {len(paths) - _NAMED:,} more")
        raise RefusalError(
            "\n".join(
                [
                    "Nothing was removed, because the worktree has changes that the run did not "
                    "make, and that the checkout lacks:",
                    *lines,
                    f"Keep them with `harness apply {run.id}`, or give them up with {forcing}.",
                ]
            ),
        )._with_flags(flags)


def _only_there(ledger: Ledger, run: RunRecord, difference: Difference) -> list[str]:
    plan = plan_merge(Workspace(run.checkout), difference.unapplied)
    lacking = {*plan.conflicts, *(change.path for change in plan.changes)}
    foreign = (path for path in _not_by_run(ledger, run, difference) if path in lacking)
    by_run = set(ledger.changes.changed_files(run.id))
    return sorted({*foreign, *(path for path in difference.left if path not in by_run)})


def _not_by_run(ledger: Ledger, run: RunRecord, difference: Difference) -> Iterator[str]:
    """The files whose recorded steps do not lead from the old content to the present one."""
    store = ledger.changes
    recorded = [*store.steps(run.id), *store.written_by_git(run.id)]
    steps = by_path(sorted(recorded, key=lambda step: step.batch))
    gaps = {gap.path for gap in store.gaps(run.id)}
    for change in difference.whole:
        if change.after is None or change.after.kind == "folder":
            continue  # git still has what was there
        if not gaps.isdisjoint((change.path, *folders_of(change.path))):
            continue
        known = {_digest(change.before), None}
        is_explained = True
        for step in steps.get(change.path, ()):
            is_explained &= _digest(step.before) in known
            known.add(_digest(step.after))
        if not (is_explained and change.after.digest in known):
            yield change.path


def _digest(entry: Entry | StoredEntry | None) -> str | None:
    return entry.digest if entry else None
