"""What a confined program sees, in terms that both mechanisms can enforce."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path


class Access(Enum):
    """What a confined program may do with a path and all below it."""

    WRITABLE = auto()
    READ_ONLY = auto()
    HIDDEN = auto()
    SCRATCH = auto()
    """Hidden, with an empty folder to write in where the mechanism can put one."""


@dataclass(frozen=True)
class View:
    """The file system and the network as one confined program sees them."""

    places: Mapping[Path, Access]
    """Real paths that exist. Each holds for all below it, up to the next that is named."""
    confined: bool = True
    """Off for a harness, which keeps the rest of the disk writable and all else as it is."""
    network: bool = False

    def layers(self) -> Iterator[tuple[Path, Access]]:
        """Outer places before inner ones, with the folders that must not be renamed.

        Renaming a folder would carry a protected path away, and free its name. So each writable
        folder above one is a layer too, and neither mechanism lets a layer be renamed.
        """
        laid = {"/": Access.READ_ONLY if self.confined else Access.WRITABLE}
        for path in sorted(self.places, key=lambda place: place.parts):
            access, outer, between = self.places[path], str(path), []
            while outer not in laid:
                between.append(outer := os.path.dirname(outer))
            if access is Access.HIDDEN and laid[outer] in (Access.HIDDEN, Access.SCRATCH):
                continue
            if access is laid[outer] and access is not Access.SCRATCH:
                continue
            if self.confined and laid[outer] is Access.WRITABLE:
                for folder in reversed(between[:-1]):
                    laid[folder] = Access.WRITABLE
                    yield Path(folder), Access.WRITABLE
            laid[str(path)] = access
            yield path, access
