"""Gives a confined command the user's settings and caches, as the table describes them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness_policy.document import CommandSettings
from harness_tools.sandbox.bubblewrap import Bubblewrap
from harness_tools.sandbox.mechanism import Mechanism
from harness_tools.sandbox.overlay_support import OverlaySupport
from harness_tools.sandbox.overlays import OverlayStore
from harness_tools.sandbox.toolchains.entries import Cache, Toolchain
from harness_tools.sandbox.toolchains.locations import Locations, is_used
from harness_tools.sandbox.toolchains.settings import SettingsCopies, Terms
from harness_tools.sandbox.toolchains.table import TOOLCHAINS
from harness_tools.sandbox.toolchains.variables import filled_in, with_credentials
from harness_tools.sandbox.view import Access, Overlays, access_at
from harness_tools.text.quoting import quoted

_MAX_FOLDERS = 200


@dataclass
class Provision:
    """One command's places and variables, as the toolchains add to them."""

    places: dict[Path, Access]
    env: dict[str, str]
    opened: Sequence[Path]
    """The paths that the policy lets commands read or write."""
    sources: dict[Path, Path] = field(default_factory=dict)
    notices: list[tuple[Toolchain | None, str]] = field(default_factory=list)
    """Each with the toolchain that a project has to use for it to matter."""


class Toolchains:
    """The user's toolchains, for the commands of one root. Call it from a worker thread."""

    def __init__(
        self,
        root: Path,
        private: Path,
        mechanism: Mechanism,
        settings: CommandSettings,
        environment: Mapping[str, str],
    ) -> None:
        """`private` is the root's own cache. Folders beside it hold what commands may not touch."""
        self._root, self._private = root, private
        self._has_mounts = isinstance(mechanism, Bubblewrap)
        self._locations = Locations(root, {**os.environ, **settings.env})
        self._copies = SettingsCopies(Path(f"{private}.settings"), frozenset(environment))
        self._store = OverlayStore(Path(f"{private}.layers"))
        self._passed = {*settings.pass_env, *settings.env}
        self.overlay_support = OverlaySupport(mechanism, private.parent)

    def provide(self, to: Provision, argv: Sequence[str], cwd: Path, *, proxied: bool) -> None:
        """Add what one command gets."""
        folders = [cwd, *(folder for folder in cwd.parents if folder.is_relative_to(self._root))]
        words = re.findall(r"[\w-]+", " ".join(argv))
        caches = []
        for toolchain in TOOLCHAINS:
            self._hide(to, toolchain)
            settings = self._show_settings(to, toolchain, proxied)
            to.env |= toolchain.variables
            is_wanted = not toolchain.noisy or is_used(toolchain, folders, words)
            for cache in toolchain.caches:
                if theirs := self._locations.of_cache(cache, settings):
                    if cache.named_in_project and is_wanted and self._has_mounts:
                        with suppress(OSError):  # a mount needs a folder to go on
                            os.makedirs(theirs, exist_ok=True)
                    caches.append((toolchain, cache, theirs, is_wanted))
        found = {t: Path(os.path.realpath(t)) for _, _, t, _ in caches if os.access(t, os.F_OK)}
        faults = self._layer(to, sorted({path for path in found.values() if path.is_dir()}))
        for toolchain, cache, theirs, is_wanted in caches:
            if is_wanted:
                self._lead(to, cache, theirs, found.get(theirs))
            if theirs in found and found[theirs] in faults:
                to.notices.append((toolchain, _not_layered(cache, theirs, faults[found[theirs]])))

    def overlays(self, places: Mapping[Path, Access]) -> Overlays | None:
        """New overlays for the places that are layered."""
        caches = [path for path, access in places.items() if access is Access.LAYERED]
        if not caches:
            return None
        prefixes = tuple(f"{cache}/" for cache in caches)
        return self._store.begin(caches, [p for p in places if str(p).startswith(prefixes)])

    def notices(self, to: Provision) -> list[str]:
        """What the person should know of the toolchains that this project uses."""
        self.provide(to, (), self._root, proxied=False)
        folders = [self._root]
        with suppress(OSError):
            folders += sorted(self._root.glob("*/"))[:_MAX_FOLDERS]
        notices = [text for tool, text in to.notices if not tool or is_used(tool, folders)]
        if names := [name for name in with_credentials(os.environ) if name not in self._passed]:
            notices.append(
                f"Commands get {', '.join(map(quoted, names))} without what may be credentials. "
                "If they need that, add the variable to commands.pass_env in the policy."
            )
        return list(dict.fromkeys(notices))

    def _hide(self, to: Provision, toolchain: Toolchain) -> None:
        for patterns, access in (
            (toolchain.credentials, Access.HIDDEN),
            (toolchain.scratch, Access.SCRATCH),
        ):
            for path in self._locations.existing(patterns):
                if path not in to.opened:
                    to.places[path] = access

    def _show_settings(self, to: Provision, toolchain: Toolchain, proxied: bool) -> dict[str, str]:
        """Put copies in place of its settings files. Returns their values, for finding caches."""
        values: dict[str, str] = {}
        for kind in toolchain.files:
            for path in self._locations.existing(kind.paths):
                access, is_opened = access_at(path, to.places), path in to.opened
                if access is Access.HIDDEN:
                    continue
                is_own = path.is_relative_to(self._root) or (
                    is_opened and access is Access.WRITABLE
                )
                terms = Terms(self._has_mounts and not is_own, proxied, is_opened)
                shown = self._copies.show(path, kind, terms)
                if shown.hidden:
                    to.places[path] = Access.HIDDEN
                elif shown.copy:
                    to.places[path], to.sources[path] = Access.READ_ONLY, shown.copy
                if shown.notice:
                    to.notices.append((None if shown.is_fault else toolchain, shown.notice))
                # A command could have written it, and chosen any folder to be shown as a cache.
                if not is_own:
                    values = shown.values | values
        return values

    def _layer(self, to: Provision, folders: Sequence[Path]) -> dict[Path, str]:
        """Mark the caches that can be layered, outer ones first. Returns why others cannot."""
        folders = list(self._layerable(to, folders))
        prefixes = tuple(f"{folder}/" for folder in folders)
        self.overlay_support.test([f for f in folders if not str(f).startswith(prefixes)])
        faults = {}
        for folder in folders:
            if access_at(folder, to.places) is not Access.LAYERED:
                if fault := self.overlay_support.fault(folder):
                    faults[folder] = fault
                else:
                    to.places[folder] = Access.LAYERED
        return faults

    def _layerable(self, to: Provision, folders: Sequence[Path]) -> Iterator[Path]:
        home = f"{os.path.realpath(Path.home())}/"
        for folder in folders:
            if f"{folder}/".startswith(f"{self._root}/") or home.startswith(
                os.path.join(folder, "")
            ):
                continue
            is_settled = access_at(folder, to.places) in (Access.WRITABLE, Access.HIDDEN)
            if not is_settled and to.places.get(folder) is not Access.SCRATCH:
                yield folder

    def _lead(self, to: Provision, cache: Cache, theirs: str, real: Path | None) -> None:
        """Lead the toolchain to the user's folder if it can write there, or else to its own."""
        access = access_at(real or theirs, to.places)
        # A root that holds the home folder holds the user's caches too, and they stay as they are.
        if access is Access.WRITABLE and Path.home().is_relative_to(self._root):
            access = Access.READ_ONLY
        is_usable = access in (Access.LAYERED, Access.WRITABLE) or (
            real and cache.usable_read_only and access is Access.READ_ONLY
        )
        folder = theirs
        if not is_usable:
            if cache.private is None:
                return
            private = self._private / cache.private
            if cache.named_in_project and real and self._has_mounts:
                # Not in the private cache, where a command could put a link in its place.
                stand_in = Path(f"{self._private}.{cache.private}")
                stand_in.mkdir(mode=0o700, exist_ok=True)
                to.places[real], to.sources[real] = Access.WRITABLE, stand_in
            else:
                folder = str(private)
                if real or not cache.variable:
                    to.env |= filled_in(cache.instead, to.env, private=private, theirs=theirs)
        if cache.variable and not to.env.get(cache.variable, "").startswith(f"{folder}:"):
            to.env[cache.variable] = folder


def _not_layered(cache: Cache, theirs: str, fault: str) -> str:
    outcome = "can only read" if cache.usable_read_only else "get a folder of their own in place of"
    return (
        f"Commands {outcome} {quoted(theirs)}, since it cannot be layered ({fault}). To let them "
        "use and change it, add it to sandbox.writable in the policy."
    )
