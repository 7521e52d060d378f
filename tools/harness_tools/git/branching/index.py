"""The user's index: what it holds for some paths, and how they are changed in it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from harness_tools.git.branching.checkout import Checkout
from harness_tools.git.branching.trees import TreeEntry, Trees, set_entries
from harness_tools.git.program import nul_separated
from harness_tools.process.offloading import FEW_ITEMS, offload


@dataclass(frozen=True)
class Indexed:
    """What the index holds for some paths."""

    entries: Mapping[str, TreeEntry]
    conflicts: Collection[str]
    """The records of the unmerged paths, as `git update-index` takes them."""
    skipped: Collection[str]
    """Those with skip-worktree, such as all outside a sparse checkout."""
    assumed: Collection[str]
    """Those with assume-unchanged."""

    @classmethod
    async def read(cls, trees: Trees, paths: Collection[str]) -> Self:
        records = await trees.git.fields("ls-files", "-z", "--stage", "-v") if paths else []
        return await offload(cls._parse, records, paths, unless=len(records) <= FEW_ITEMS)

    @classmethod
    def _parse(cls, records: Iterable[str], paths: Collection[str]) -> Self:
        entries, conflicts, skipped, assumed = {}, [], set(), set()
        for record in records:
            details, _, path = record.partition("\t")
            if path not in paths:
                continue
            tag, mode, name, stage = details.split()
            if stage != "0":
                conflicts.append(record[2:])
                continue
            entries[path] = TreeEntry(mode, name)
            if tag in "Ss":
                skipped.add(path)
            if tag.islower():
                assumed.add(path)
        return cls(entries, conflicts, frozenset(skipped), frozenset(assumed))

    async def advance(self, trees: Trees, checkout: Checkout) -> None:
        """Go from this state to the one that `checkout` leaves."""
        skipped = [path for path in self.skipped if not checkout.updates[path].is_unstaged]
        await self._set(trees, checkout, checkout.staged, checkout.unmerged_records, skipped)

    async def restore(self, trees: Trees, checkout: Checkout) -> None:
        """Come back to this state."""
        entries = {path: self.entries.get(path) for path in checkout.updates}
        await self._set(trees, checkout, entries, self.conflicts, self.skipped)

    async def _set(
        self,
        trees: Trees,
        checkout: Checkout,
        entries: Mapping[str, TreeEntry | None],
        conflicts: Iterable[str],
        skipped: Iterable[str],
    ) -> None:
        await set_entries(trees.git, entries, len(checkout.tree), conflicts)
        for flag, paths in (("--skip-worktree", skipped), ("--assume-unchanged", self.assumed)):
            if kept := [path for path in paths if entries[path]]:
                await trees.git.output(
                    "update-index", flag, "-z", "--stdin", stdin=nul_separated(kept)
                )
        if entries:  # this only spares later commands from reading the files, so it may fail
            await trees.git.run("update-index", "-q", "--unmerged", "--refresh")
