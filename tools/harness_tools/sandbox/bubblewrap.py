"""A view as the arguments of bubblewrap."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.sandbox.view import Access, View

# bubblewrap refuses more.
_MAX_ARGUMENTS = 9_000


@dataclass(frozen=True)
class Bubblewrap:
    """The Linux sandbox: it confines a program with namespaces and mounts."""

    program: str
    forbids_nesting: bool = True
    """Needs version 0.8. A nested user namespace lifts no mount, but reaches more of the kernel."""
    name = "bubblewrap"

    def wrap(self, argv: Sequence[str], view: View, cwd: Path, blank: Path | None) -> list[str]:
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
            if not view.network:
                words.append("--unshare-net")
        # A hidden folder is sealed last, once the mount points inside it have been made.
        seals = []
        for place, access in view.layers():
            path = str(place)
            if access is Access.WRITABLE:
                words += ["--bind", path, path]
            elif access is Access.READ_ONLY:
                words += ["--ro-bind", path, path]
            elif os.path.isdir(path):
                words += ["--tmpfs", path]
                if access is Access.HIDDEN:
                    seals += ["--remount-ro", path]
            else:  # an empty file reads as no settings, where /dev/null is an error
                words += ["--ro-bind", str(blank or os.devnull), path]
        words += [*seals, "--chdir", str(cwd), "--", *argv]
        if len(words) > _MAX_ARGUMENTS:
            raise ToolError(
                "too_large",
                "The command has too many arguments, or the policy protects too many single "
                "files for the sandbox. Pass fewer, or ask the user to name whole folders.",
            )
        return words
