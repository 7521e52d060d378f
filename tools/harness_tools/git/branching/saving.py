"""Puts uncommitted work into commits, before a stash or an abort takes it out of the files."""

from collections.abc import Collection, Iterable

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.branching.checkout import Checkout, Update
from harness_tools.git.branching.files import differing
from harness_tools.git.branching.index import Indexed
from harness_tools.git.branching.trees import PLAIN_INDEX, SUBMODULE, Trees, set_entries
from harness_tools.git.porcelain import StatusEntry
from harness_tools.git.program import nul_separated
from harness_tools.text.quoting import quoted
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import fingerprint


def paths_of(items: Iterable[StatusEntry]) -> set[str]:
    return {path for item in items for path in (item.path, item.source) if path}


async def reset(
    trees: Trees, head: str, target: str, dirty: Collection[str], items: Iterable[StatusEntry]
) -> Checkout:
    """The checkout that goes to `target`, and also takes the work out of the `dirty` paths."""
    committed, moved = await trees.difference(None, head), await trees.difference(head, target)
    sides = {p: (committed[p][1],) * 2 if p in committed else (None, None) for p in dirty} | moved
    updates = {path: Update(old, new, new) for path, (old, new) in sorted(sides.items())}
    # What git lists only as removed from the index may be on disk, and is then an ignored file.
    files = [i.path for i in items if i.path in dirty and i.staged + i.unstaged != "D."]
    disk = Workspace(trees.repository.top)
    saved = await anyio.to_thread.run_sync(lambda: {p: fingerprint(disk.status(p)) for p in files})
    return Checkout(target, updates, saved=saved)


async def save(trees: Trees, head: str, checkout: Checkout, message: str) -> str | None:
    """Make a commit in the form of a stash. Returns None if there is no work to save."""
    indexed = await Indexed.read(trees, checkout.updates)
    staged = await trees.overlay(head, {p: indexed.entries.get(p) for p in checkout.updates})
    saved, disk = checkout.saved or {}, Workspace(trees.repository.top)
    there = await anyio.to_thread.run_sync(lambda: set(filter(disk.status, saved)))
    known = {p: e for p, e in indexed.entries.items() if p in there and e.mode != SUBMODULE}
    files = [*await differing(trees, known), *sorted(there.difference(indexed.entries))]
    deleted = dict.fromkeys(p for p in saved if p not in there and p not in indexed.skipped)
    drivers = (await trees.git.configuration()).subsections("filter")
    for path, name in (await trees.git.attribute("filter", files)).items():
        if name in drivers:
            raise ToolError(
                "failed",
                f"{quoted(path.removeprefix(trees.prefix))} needs a git filter to be saved, and "
                "none runs. Nothing was changed. Commit it, or leave this to the user.",
            )
    git = trees.with_new_index()
    await git.output(*PLAIN_INDEX, "read-tree", staged)
    # Given as files, git would refuse those whose folder has become a link.
    await set_entries(git, deleted, len(staged), options=PLAIN_INDEX)
    update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    await git.output(*PLAIN_INDEX, *update, stdin=nul_separated(files))
    tree = await git.line(*PLAIN_INDEX, "write-tree")
    if tree == staged == await git.line("rev-parse", f"{head}^{{tree}}"):
        return None
    index = await trees.helper_commit(staged, head, message=f"index of {message}\n", dated=True)
    return await trees.helper_commit(tree, head, index, message=f"{message}\n", dated=True)
