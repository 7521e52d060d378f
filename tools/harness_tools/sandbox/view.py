"""What a confined program sees, in terms that both mechanisms can enforce."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache
from pathlib import Path


class Access(Enum):
    """What a confined program may do with a path and all below it."""

    WRITABLE = auto()
    READ_ONLY = auto()
    HIDDEN = auto()
    SCRATCH = auto()
    """Hidden, with an empty folder to write in where the mechanism can put one."""
    LAYERED = auto()
    """Writable, but the writes go to the view's overlay for it. Linux only."""


Layer = tuple[Path, Access]


@dataclass(frozen=True)
class Overlay:
    """The folders that lie over a layered place."""

    kept: Path
    """What earlier commands wrote."""
    upper: Path
    """Takes this command's writes."""
    work: Path
    """For the kernel's own use."""


@dataclass(frozen=True)
class Overlays:
    """All the overlays of one command."""

    folder: Path
    """Locked for as long as the command runs."""
    at: Mapping[Path, Overlay]


def access_at(path: Path, places: Mapping[Path, Access]) -> Access:
    """The access that the nearest place at or above a real path gives a confined program."""
    return next((places[p] for p in _upwards(path) if p in places), Access.READ_ONLY)


@lru_cache(maxsize=1024)
def _upwards(path: Path) -> Sequence[Path]:
    """Each command asks about the same paths, and making a `Path` is slow."""
    return path, *path.parents


@dataclass(frozen=True)
class View:
    """The file system and the network as one confined program sees them."""

    places: Mapping[Path, Access]
    """Real paths that exist. Each holds for all below it, up to the next that is named."""
    confined: bool = True
    """Off for a harness, which keeps the rest of the disk writable and all else as it is."""
    network: bool = False
    root: Path | None = None
    """The workspace, if it is one of the places. It may hold thousands of the others."""
    sources: Mapping[Path, Path] = field(default_factory=dict)
    """What is shown at a visible place, if not the place itself. Linux only."""
    joining: Sequence[str] = ()
    """The words that start a program in the run's network. Without them it has one of its own."""
    overlays: Overlays | None = None
    """Needed if a place is layered."""

    def layers(self) -> Sequence[Layer]:
        """Outer places before inner ones, with the folders that must not be renamed.

        Renaming a folder would carry a protected path away, and free its name. So each writable
        folder above one is a layer too, and neither mechanism lets a layer be renamed.
        """
        return self._layers

    def layers_in_root(self) -> Sequence[Layer]:
        """The layers below the root."""
        inside = f"{self.root}/"
        return [layer for layer in self._layers if str(layer[0]).startswith(inside)]

    def layers_around_root(self) -> Sequence[Layer]:
        """The layers that are neither the root nor below it."""
        inside = f"{self.root}/"
        return [layer for layer in self._layers if not f"{layer[0]}/".startswith(inside)]

    @cached_property
    def _layers(self) -> Sequence[Layer]:
        return tuple(self._lay())

    def _lay(self) -> Iterator[Layer]:
        laid = {"/": Access.READ_ONLY if self.confined else Access.WRITABLE}
        for path in sorted(self.places, key=lambda place: place.parts):
            access, outer, between = self.places[path], str(path), []
            while outer not in laid:
                between.append(outer := os.path.dirname(outer))
            if access is Access.HIDDEN and laid[outer] in (Access.HIDDEN, Access.SCRATCH):
                continue
            is_own_mount = access in (Access.SCRATCH, Access.LAYERED) or path in self.sources
            if access is laid[outer] and not is_own_mount:
                continue
            if self.confined and laid[outer] is Access.WRITABLE:
                for folder in reversed(between[:-1]):
                    laid[folder] = Access.WRITABLE
                    yield Path(folder), Access.WRITABLE
            laid[str(path)] = access
            yield path, access
