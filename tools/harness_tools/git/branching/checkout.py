"""What an operation does to the files and to the index."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from harness_tools.git.branching.trees import SUBMODULE, Difference, TreeEntry, index_record
from harness_tools.workspace.writer import Fingerprint


class Update(NamedTuple):
    """What becomes of one path."""

    old: TreeEntry | None
    """What the current commit has."""
    new: TreeEntry | None
    """What the file will hold."""
    staged: TreeEntry | None
    """What the index will hold."""

    @property
    def is_unstaged(self) -> bool:
        """Whether only the file will hold the change, so that it cannot be left out."""
        return self.new != self.staged

    @property
    def is_of_submodule(self) -> bool:
        return any(side and side.mode == SUBMODULE for side in (self.old, self.new))


Stages = Mapping[int, TreeEntry]
"""The sides of a conflict, by git's numbers: 1 is the base, 2 is ours and 3 is theirs."""


@dataclass(frozen=True)
class Checkout:
    """The paths that an operation changes, from the top of the repository."""

    tree: str = ""
    """Holds the new content, and the attributes by which it becomes files."""
    updates: Mapping[str, Update] = field(default_factory=dict)
    unmerged: Mapping[str, Stages] = field(default_factory=dict)
    """The paths that the index will hold as conflicts."""
    saved: Mapping[str, Fingerprint] | None = None
    """Set if the operation first puts uncommitted work away: all that is staged for the updated
    paths, and these files. Any other uncommitted work in those paths stops it."""

    @classmethod
    def of(cls, tree: str, difference: Difference) -> Self:
        """Files and index both go to `tree`."""
        return cls(tree, {path: Update(old, new, new) for path, (old, new) in difference.items()})

    @property
    def staged(self) -> dict[str, TreeEntry | None]:
        return {p: None if p in self.unmerged else u.staged for p, u in self.updates.items()}

    @property
    def unmerged_records(self) -> Sequence[str]:
        return [
            index_record(path, entry, stage)
            for path, stages in self.unmerged.items()
            for stage, entry in stages.items()
        ]


def folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
