"""Proves for each of the user's caches that an overlay on it works here."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from harness_tools.process.spawning import Completed, run_program
from harness_tools.sandbox.bubblewrap import Bubblewrap
from harness_tools.sandbox.mechanism import SELF_TEST_S, Mechanism
from harness_tools.sandbox.overlays import OverlayStore, remove
from harness_tools.sandbox.view import Access, View
from harness_tools.text.quoting import quoted

_PROBE = ".harness-bridge-probe"
_SELF_TEST = f'for folder; do true > "$folder/{_PROBE}"; done'


class OverlaySupport:
    """Which folders can be layered. Call it from a worker thread.

    That depends on bubblewrap, the kernel, both file systems and the mounts inside the folder.
    """

    def __init__(self, mechanism: Mechanism, near: Path) -> None:
        """`near` is a folder of ours on the file system that will take the writes."""
        self.mechanism, self._near = mechanism, near
        self._faults: dict[Path, str | None] = {}

    def test(self, folders: Sequence[Path]) -> None:
        """Try several at once, which saves a program's start for each if all is well."""
        untried = [folder for folder in folders if folder not in self._faults]
        if len(untried) > 1 and not self._try(untried):
            self._faults |= dict.fromkeys(untried)

    def fault(self, folder: Path) -> str | None:
        if folder not in self._faults:
            self._faults[folder] = self._try([folder])
        return self._faults[folder]

    def _try(self, folders: Sequence[Path]) -> str | None:
        if not isinstance(mechanism := self.mechanism, Bubblewrap):
            return f"{mechanism.name} has no mounts"
        try:
            fault = self._self_test(mechanism, folders)
            if fault and "Unknown option" in fault:
                self.mechanism = mechanism = replace(mechanism, mounts_overlays=False)
                fault = self._self_test(mechanism, folders)
        except OSError as error:
            return f"{error.strerror}: {error.filename}" if error.strerror else "it took too long"
        return fault

    def _self_test(self, mechanism: Bubblewrap, folders: Sequence[Path]) -> str | None:
        self._near.mkdir(mode=0o700, exist_ok=True)
        trial = tempfile.mkdtemp(dir=self._near)
        try:
            overlays = OverlayStore(Path(trial)).begin(folders)
            view = View(dict.fromkeys(folders, Access.LAYERED), overlays=overlays)
            program = ["/bin/sh", "-c", _SELF_TEST, "sh", *map(str, folders)]
            done = anyio.from_thread.run(_run, mechanism.wrap(program, view, Path("/"), None))
            if all(os.path.exists(overlay.upper / _PROBE) for overlay in overlays.at.values()):
                return None
        finally:
            remove(trial)
        said = done.stderr.decode(errors="replace").strip()
        # The cause comes last, after the paths and options of the mount.
        return quoted(said.rpartition(": ")[2][:200]) or f"exit code {done.code}"


async def _run(argv: Sequence[str]) -> Completed:
    with anyio.fail_after(SELF_TEST_S):
        return await run_program(argv, cwd=Path("/"), env={})
