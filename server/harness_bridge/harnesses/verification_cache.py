"""What is remembered of one installed program, until it or our recipe for it changes."""

import hashlib
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

import harness_manifests
from harness_bridge.base.locks import LockedError, locked
from harness_bridge.version import __version__

if TYPE_CHECKING:
    from harness_bridge.harnesses.installed import InstalledProgram

_POLL_S = 0.05


@dataclass(frozen=True)
class Point:
    name: str
    passed: bool | None
    """None if the trial ended before it could tell."""
    detail: str


@dataclass(frozen=True)
class Verification:
    version: str | None
    points: Sequence[Point]

    @property
    def passed(self) -> bool:
        return bool(self.points) and all(point.passed is True for point in self.points)

    @property
    def is_conclusive(self) -> bool:
        """A trial that merely broke off, on a busy machine say, is worth repeating."""
        return self.passed or any(point.passed is False for point in self.points[1:])


class VerificationCache:
    def __init__(self, program: "InstalledProgram", folder: Path, version: str | None) -> None:
        self.program, self.folder, self._version = program, folder, version
        self._file = folder / "verification.json"
        self.recipe_folder = folder / "cache"
        """The recipe's, for what depends only on the program."""

    async def version(self) -> str | None:
        return self._version if _is_launcher(self.program) else await self.program.version()

    def recall(self) -> Verification | None:
        try:
            saved = json.loads(self._file.read_bytes())
            return Verification(saved["version"], [Point(**point) for point in saved["points"]])
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def remember(self, verification: Verification) -> None:
        """Call it with the lock held."""
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(verification), indent=2))
        draft.replace(self._file)

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """Holds against other tasks and other processes."""
        for folder in (self.folder.parents[1], self.folder.parent, self.folder, self.recipe_folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as held:
            while True:
                try:
                    held.enter_context(locked(self.folder / "lock", wait_s=0))
                    break
                except LockedError:
                    await anyio.sleep(_POLL_S)
            yield


async def verification_cache(program: "InstalledProgram", state: Path) -> VerificationCache:
    harness, path = program.manifest.id, os.path.realpath(program.command[0])
    file = os.stat(path)
    version = await program.version() if _is_launcher(program) else None
    identity = (path, program.command[1:], file.st_ino, file.st_size, file.st_mtime_ns, version)
    key = hashlib.sha256(ascii((*identity, _recipe_digest(harness))).encode()).hexdigest()[:24]
    return VerificationCache(program, state / "programs" / f"{harness}-{key}", version)


def _is_launcher(program: "InstalledProgram") -> bool:
    """Whether the file can stay the same while what it starts changes, as a shim or script can.

    Otherwise the file's identity fixes the version, and no run has to wait for a probe.
    """
    path = Path(os.path.realpath(program.command[0]))
    if "node_modules" in path.parts:  # an update replaces the whole package
        return False
    if Path(program.command[0]).name not in str(path) or not os.access(path, os.R_OK):
        return True
    with path.open("rb") as file:
        return file.read(2) == b"#!"


@cache
def _recipe_digest(harness: str) -> str:
    """Covers the code that starts the harness, and the code that judges the trial."""
    shared, digest = Path(harness_manifests.__file__).parent, hashlib.sha256(__version__.encode())
    for folder in (shared, shared / harness, Path(__file__).parent):
        for path in sorted([*folder.glob("*.py"), *folder.glob("*.toml")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()
