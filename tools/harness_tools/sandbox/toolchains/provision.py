"""Gives a confined command the user's settings and caches, as the table describes them."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness_policy.document import CommandSettings
from harness_tools.sandbox.bubblewrap import Bubblewrap
from harness_tools.sandbox.inventory import Tree
from harness_tools.sandbox.mechanism import Mechanism
from harness_tools.sandbox.overlay_support import OverlaySupport
from harness_tools.sandbox.overlays import OverlayStore
from harness_tools.sandbox.toolchains.entries import Cache, Toolchain
from harness_tools.sandbox.toolchains.keeping import Keeping
from harness_tools.sandbox.toolchains.locations import Locations
from harness_tools.sandbox.toolchains.settings import SettingsCopies, Terms, hidden_in_project
from harness_tools.sandbox.toolchains.table import PRE_COMMIT_CACHE, TOOLCHAINS
from harness_tools.sandbox.toolchains.usage import named_in, used_by_project
from harness_tools.sandbox.toolchains.variables import filled_in, with_credentials
from harness_tools.sandbox.view import Access, Overlays, access_at
from harness_tools.text.quoting import quoted


@dataclass
class Provision:
    """One command's places and variables, as the toolchains add to them."""

    places: dict[Path, Access]
    env: dict[str, str]
    opened: Sequence[Path]
    """The paths that the policy lets commands read or write."""
    sources: dict[Path, Path] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    keeping: Mapping[str, bool] = field(default_factory=dict)
    """Whether writes to an overlay last, at each path and below it."""


@dataclass(frozen=True)
class _Found:
    cache: Cache
    theirs: str
    real: Path | None
    is_used: bool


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
        self._home = Path(os.path.realpath(os.path.expanduser("~")))
        self._holds_home = self._home.is_relative_to(root)
        self._used: tuple[Tree | None, set[str]] | None = None
        self._has_mounts = isinstance(mechanism, Bubblewrap)
        self._locations = Locations(root, {**os.environ, **settings.env})
        self._copies = SettingsCopies(Path(f"{private}.settings"), frozenset(environment))
        self._store = OverlayStore(Path(f"{private}.layers"))
        self._keeping = Keeping(self._locations, environment["PATH"])
        self._passed = {*settings.pass_env, *settings.env}
        self.overlay_support = OverlaySupport(mechanism, private.parent)

    def provide(self, to: Provision, tree: Tree | None, argv: Sequence[str], proxied: bool) -> None:
        """Add what one command gets."""
        known = self._used  # another command's thread may replace it
        if known is None or known[0] is not tree:
            known = self._used = tree, used_by_project(self._root, tree)
        used = known[1] | named_in(argv)
        caches: list[_Found] = []
        for toolchain in TOOLCHAINS:
            is_used = toolchain.name in used
            self._hide(to, toolchain)
            settings = self._show_settings(to, toolchain, is_used, proxied)
            to.env |= toolchain.variables
            for cache in toolchain.caches if is_used or not toolchain.noisy else ():
                if theirs := self._locations.of_cache(cache, settings):
                    if cache.named_in_project:
                        self._make_mount_point(to, toolchain, theirs)
                    caches.append(_Found(cache, theirs, _real(to, theirs), is_used))
        faults = self._layer(to, {found.real for found in caches if found.real and found.is_used})
        to.keeping = self._keeping.rules((f.cache, f.theirs, f.real) for f in caches if f.real)
        for found in caches:
            self._lead(to, found)
            if found.real and found.is_used and found.cache.holds_environments:
                _open_environments(to, found.real)
            if found.real and (fault := faults.get(found.real)) and found.cache.is_worth_a_notice:
                to.notices.append(_not_layered(found, fault))

    def overlays(self, of: Provision) -> Overlays | None:
        """New overlays for the places that are layered."""
        caches = [path for path, access in of.places.items() if access is Access.LAYERED]
        if not caches:
            return None
        prefixes = tuple(f"{cache}/" for cache in caches)
        inside = [place for place in of.places if str(place).startswith(prefixes)]
        return self._store.begin(caches, inside, of.keeping)

    def pre_commit_home(self) -> str | None:
        """Where the user's pre-commit keeps its hooks. The folder may not exist."""
        return self._locations.of_cache(PRE_COMMIT_CACHE, {})

    def notices(self, to: Provision, is_hidden: Callable[[str], bool]) -> list[str]:
        """What the person should know of the toolchains that this project uses."""
        self.provide(to, None, (), proxied=False)
        notices = to.notices
        for kind in (kind for toolchain in TOOLCHAINS for kind in toolchain.files):
            if kind.in_project and is_hidden(kind.in_project):
                notices += hidden_in_project(self._root / kind.in_project)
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

    def _show_settings(
        self, to: Provision, toolchain: Toolchain, is_used: bool, proxied: bool
    ) -> dict[str, str]:
        """Put copies in place of its settings files. Returns their values, for finding caches."""
        values: dict[str, str] = {}
        for kind in toolchain.files:
            for path in self._locations.existing(kind.paths):
                access, is_opened = access_at(path, to.places), path in to.opened
                if access is Access.HIDDEN:
                    continue
                is_inside, is_writable = path.is_relative_to(self._root), access is Access.WRITABLE
                can_replace = self._has_mounts and not (is_inside or (is_opened and is_writable))
                is_secret = not can_replace and path in self._locations.existing(kind.secret_at)
                terms = Terms(can_replace, proxied, is_opened, is_secret)
                shown = self._copies.show(path, kind, terms)
                if shown.hidden:
                    to.places[path] = Access.HIDDEN
                elif shown.copy:
                    to.places[path], to.sources[path] = Access.READ_ONLY, shown.copy
                if shown.notice and (is_used or shown.is_fault):
                    to.notices.append(shown.notice)
                # A command could have written it, and chosen any folder to be shown as a cache.
                if not (
                    is_inside or Access.WRITABLE in (access, access_at(path.parent, to.places))
                ):
                    values = shown.values | values
        return values

    def _make_mount_point(self, to: Provision, toolchain: Toolchain, cache: str) -> None:
        """Make the user's cache folder, if it is missing and the toolchain is installed."""
        if not self._has_mounts or os.path.isdir(cache):
            return
        if any(shutil.which(program, path=to.env["PATH"]) for program in toolchain.programs):
            with suppress(OSError):
                os.makedirs(cache, exist_ok=True)

    def _layer(self, to: Provision, caches: Iterable[Path]) -> dict[Path, str]:
        """Mark the caches that can be layered, outer ones first. Returns why others cannot."""
        folders = [cache for cache in sorted(caches) if self._is_for_layering(to, cache)]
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

    def _is_for_layering(self, to: Provision, folder: Path) -> bool:
        return not (
            folder.is_relative_to(self._root)
            or self._home.is_relative_to(folder)
            or access_at(folder, to.places) in (Access.WRITABLE, Access.HIDDEN)
            or to.places.get(folder) is Access.SCRATCH
        )

    def _lead(self, to: Provision, found: _Found) -> None:
        """Lead the toolchain to the user's folder if that is of use, or else to one of its own."""
        cache, folder, real = found.cache, found.theirs, found.real
        access = access_at(real or Path(folder), to.places)
        # A root that holds the home folder holds the user's caches too, and they stay as they are.
        if access is Access.WRITABLE and self._holds_home:
            access = Access.READ_ONLY
        is_enough = real and cache.usable_read_only and access is Access.READ_ONLY
        if access not in (Access.LAYERED, Access.WRITABLE) and not is_enough:
            if cache.private is None:
                return
            if cache.named_in_project and real and self._has_mounts and not self._holds_home:
                # Not in the private cache, where a command could put a link in its place.
                stand_in = Path(f"{self._private}.{cache.private}")
                stand_in.mkdir(mode=0o700, parents=True, exist_ok=True)
                to.places[real], to.sources[real] = Access.WRITABLE, stand_in
            else:
                folder = os.path.normpath(f"{self._private}/{cache.private}")
                if real or not cache.variable:
                    to.env |= filled_in(cache.instead, to.env, private=folder, theirs=found.theirs)
        # A list, as in GOPATH, stays one.
        if cache.variable and not to.env.get(cache.variable, "").startswith(f"{folder}:"):
            to.env |= dict.fromkeys(filter(None, (cache.variable, cache.synonym)), folder)


def _real(to: Provision, cache: str) -> Path | None:
    """The real path of a cache, if it is there."""
    if not os.path.isdir(cache):
        return None
    real = os.path.realpath(cache)
    # A command could have pointed a link there at any folder.
    is_planted = real != cache and access_at(Path(cache), to.places) is Access.WRITABLE
    return None if is_planted else Path(real)


def _open_environments(to: Provision, folder: Path) -> None:
    """Let the overlay on a folder cover those in it that are read-only for being on PATH."""
    if access_at(folder, to.places) is Access.LAYERED:
        for place in [place for place in to.places if str(place).startswith(f"{folder}/")]:
            is_plain = place not in to.opened and place not in to.sources
            if is_plain and to.places[place] is Access.READ_ONLY and place.is_dir():
                del to.places[place]


def _not_layered(found: _Found, fault: str) -> str:
    is_shown = found.cache.usable_read_only or found.cache.private is None
    outcome = "can only read" if is_shown else "get a folder of their own in place of"
    return (
        f"Commands {outcome} {quoted(found.theirs)}, since no overlay works on it ({fault}). To "
        "let them use and change it, add it to sandbox.writable in the policy."
    )
