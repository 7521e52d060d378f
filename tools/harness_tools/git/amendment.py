"""What hooks staged beyond the approved tree: checked, and put in terms of the policy."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import anyio

from harness_policy import Action, Category
from harness_tools.errors import ToolError
from harness_tools.git.program import error_output
from harness_tools.git.repository import Repository
from harness_tools.git.staging import CommitIndex, scratch_folder
from harness_tools.results import clip
from harness_tools.text.changes import Change
from harness_tools.text.diffs import readable_diff
from harness_tools.tool import Context
from harness_tools.workspace.paths import Location, require_shallow

_UNPACK = ("unpack-objects", "-q", "--strict")


@dataclass(frozen=True)
class Amendment:
    """The difference between the approved tree and the one to commit. It is not stored yet."""

    tree: str
    changes: Sequence[Change]
    diff: str
    pack: bytes
    """The objects that `tree` needs, and no others."""

    @classmethod
    async def checked(
        cls, repository: Repository, approved: str, staged: str, pack: bytes
    ) -> Self | None:
        """Take over the tree `staged` from a hook's pack. None if its files are those approved."""
        if staged == approved:
            return None
        whole = Repository(repository.top, repository.root)
        async with scratch_folder() as scratch:
            stage = CommitIndex(whole, scratch, await whole.shared_folder() / "objects")
            # Git names each object by its content here, and refuses a malformed one.
            unpacked = await stage.git.run(*_UNPACK, stdin=pack)
            if unpacked.code or not re.fullmatch(r"[0-9a-f]{40,64}", staged):
                said = clip(error_output(unpacked), 2_000)
                raise ToolError("failed", f"A hook staged what git refuses. Tell the user:\n{said}")
            tree = await stage.rebuild(approved, staged)
            if not (changes := await stage.changes(approved, tree)):
                return None
            await stage.require_unfiltered([change.path for change in changes])
            wanted = f"{tree}\n^{approved}\n".encode()
            pack = await stage.git.output("pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
        changes = await anyio.to_thread.run_sync(_from_root, changes, repository.prefix)
        return cls(tree, changes, await anyio.to_thread.run_sync(readable_diff, changes), pack)

    def actions(self, context: Context, approved: Collection[str]) -> Iterator[Action]:
        """A write or a deletion for each change, and a commit too unless its file is `approved`."""
        for change in self.changes:
            place, after = Location(change.path), change.after
            if change.path not in approved:
                yield context.action(Category.COMMIT, place)
                yield context.action(Category.READ, place)
            if after is None:
                yield context.action(Category.DELETE, place)
            else:
                yield context.action(Category.WRITE, place, is_link=after.kind == "link")

    async def store(self, repository: Repository) -> None:
        await repository.git.output(*_UNPACK, stdin=self.pack)


def _from_root(changes: Sequence[Change], prefix: str) -> list[Change]:
    for change in changes:
        if not change.path.startswith(prefix):
            raise ToolError(
                "outside_root",
                "A hook staged a file outside the workspace. Ask the user to commit.",
            )
        require_shallow(os.path.dirname(change.path.removeprefix(prefix)))
    return [replace(change, path=change.path.removeprefix(prefix)) for change in changes]
