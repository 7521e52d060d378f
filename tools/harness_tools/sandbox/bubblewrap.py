"""A view as the arguments of bubblewrap, and of the mounter if it has many layers."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.sandbox.view import Access, Layer, View

FEW_LAYERS = 50
"""Up to this many in a root, bubblewrap makes them about as soon as the mounter would."""
MAX_LAYERS = 20_000
# Linux usually allows 2 MB for all arguments and the environment.
_MAX_LAYER_BYTES = 1_000_000
# bubblewrap refuses more.
_MAX_ARGUMENTS = 9_000
_MOUNTER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("mounter.py")))
_FEWER = (
    "Ask the user to move some away, or to deny reading a whole folder that holds them, which "
    "counts as one."
)


@dataclass(frozen=True)
class Bubblewrap:
    """The Linux sandbox: it confines a program with namespaces and mounts."""

    program: str
    forbids_nesting: bool = True
    """Needs version 0.8. A nested user namespace lifts no mount, but reaches more of the kernel."""
    uses_mounter: bool = False
    """Whether the mounter makes the mounts in the view's root."""
    mounter_fault: str | None = None
    """What is wrong with the mounter here, if it has been tried and has failed."""
    locker: str = "/usr/bin/flock"
    """Holds the lock on a command's overlays."""
    mounts_overlays: bool = True
    """Needs version 0.11. Otherwise the mounter makes them before bubblewrap starts."""
    name = "bubblewrap"

    def wrap(self, argv: Sequence[str], view: View, cwd: Path, blank: Path | None) -> list[str]:
        # An empty file reads as no settings, where /dev/null is an error.
        empty = str(blank or os.devnull)
        layers, mounter = view.layers(), []
        if self.uses_mounter and (root := view.root):
            mounter = _mounter(root, view)
            # The mounter covers this with what the command sees, and copies writable parts from it.
            layers = [*view.layers_around_root(), (root, Access.WRITABLE)]
            layers += [layer for layer in view.layers_in_root() if layer[0] in view.sources]
        words = [
            *self._options(view),
            *self._mounts(layers, view, empty),
            "--chdir",
            str(cwd),
            "--",
        ]
        if len(words) > _MAX_ARGUMENTS:
            raise self._too_many(len(layers))
        if len(words) + len(argv) > _MAX_ARGUMENTS:
            raise ToolError(
                "too_large",
                "The command has too many arguments for the sandbox. "
                f"Pass at most {_MAX_ARGUMENTS - len(words):,}.",
            )
        return [*view.joining, *self._before_overlays(view), *mounter, *words, *argv]

    def _before_overlays(self, view: View) -> list[str]:
        if not view.overlays:
            return []
        # The command must not inherit the lock: a descriptor of a folder leads out of the sandbox.
        words = [self.locker, "--shared", "--close", str(view.overlays.folder)]
        if not self.mounts_overlays:
            words += [*_MOUNTER, "--overlays"]
            for place, overlay in view.overlays.at.items():
                words += map(str, (place, overlay.kept, overlay.upper, overlay.work))
            words.append("--")
        return words

    def _overlay(self, place: Path, view: View) -> list[str]:
        assert view.overlays
        overlay = view.overlays.at[place]
        if not self.mounts_overlays:
            return ["--bind", str(overlay.upper), str(place)]
        below = ["--overlay-src", str(place), "--overlay-src", str(overlay.kept)]
        return [*below, "--overlay", str(overlay.upper), str(overlay.work), str(place)]

    def _mounts(self, layers: Sequence[Layer], view: View, empty: str) -> list[str]:
        # A hidden folder is sealed last, once the mount points inside it have been made.
        words, seals = [], []
        for place, access in layers:
            path = str(place)
            if access is Access.WRITABLE:
                words += ["--bind", str(view.sources.get(place, place)), path]
            elif access is Access.READ_ONLY:
                words += ["--ro-bind", str(view.sources.get(place, place)), path]
            elif access is Access.LAYERED:
                words += self._overlay(place, view)
            elif os.path.isdir(path):
                words += ["--tmpfs", path]
                if access is Access.HIDDEN:
                    seals += ["--remount-ro", path]
            else:
                words += ["--ro-bind", empty, path]
        return words + seals

    def _options(self, view: View) -> list[str]:
        # Root keeps its capabilities unless told otherwise, and could unmount every mask.
        # There is no --new-session: `spawn` has made one, and the namespace's first process has
        # to stay in that group, because --die-with-parent misses a kill in its first moments.
        words = [self.program, "--unshare-user", "--unshare-pid", "--cap-drop", "ALL"]
        words += ["--die-with-parent", "--ro-bind" if view.confined else "--bind", "/", "/"]
        words += ["--dev", "/dev", "--proc", "/proc"]
        if view.confined:
            words += ["--unshare-ipc", "--ro-bind", "/proc/sys", "/proc/sys"]
            if self.forbids_nesting:
                words.append("--disable-userns")
            if not (view.network or view.joining):
                words.append("--unshare-net")
        return words

    def _too_many(self, layers: int) -> ToolError:
        cause = ""
        if self.mounter_fault:
            cause = f" The helper that mounts more does not work here ({self.mounter_fault})."
        return ToolError(
            "too_large",
            f"The sandbox would have to protect {layers:,} separate paths, and bubblewrap takes "
            f"under {_MAX_ARGUMENTS // 3:,}.{cause} {_FEWER}",
        )


def _mounter(root: Path, view: View) -> list[str]:
    start = len(f"{root}/")
    layers = [access.name[0] + str(place)[start:] for place, access in view.layers_in_root()]
    size = len(os.fsencode("".join(layers)))
    if len(layers) > MAX_LAYERS or size > _MAX_LAYER_BYTES:
        raise ToolError(
            "too_large",
            f"The sandbox would have to protect {len(layers):,} separate paths (secrets, read-only "
            f"paths and the folders above them), whose names take {size:,} bytes. The limits are "
            f"{MAX_LAYERS:,} paths and {_MAX_LAYER_BYTES:,} bytes. {_FEWER}",
        )
    itself = f"{view.places[root].name[0]}."
    return [*_MOUNTER, str(root), itself, *layers, "--"]
