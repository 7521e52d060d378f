"""Verifies an installed harness anew, whatever is remembered of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harness_bridge.base import locations
from harness_bridge.errors import BridgeError
from harness_bridge.harnesses.installed import (
    empty_folder,
    locate,
    manifest_of,
    not_installed,
    project_folder,
)
from harness_bridge.harnesses.verification_cache import VerificationPoint, verification_cache
from harness_manifests.manifest import Mode
from harness_tools.process.threads import open_in_thread

__all__ = ["IsolationReport", "Mode", "not_installed", "verify_harness"]


@dataclass(frozen=True)
class IsolationReport:
    """Whether a harness, as a run would launch it, has only the bridge."""

    id: str
    command: str
    isolation: Literal["verified", "failed", "monitored"]
    version: str | None
    points: Sequence[VerificationPoint]
    """Empty for a harness that cannot be verified offline."""


async def verify_harness(
    harness: str, root: str, mode: Mode = "headless"
) -> IsolationReport | None:
    """Try the harness against a scripted model. Returns None if it is not installed."""
    # It loads the MCP SDK, which tab completion need not.
    from harness_bridge.harnesses.verification import verify

    manifest = manifest_of(harness)
    if not manifest.supports(mode):
        raise BridgeError(f"{manifest.name} is never started with --mode {mode}. Leave that out.")
    async with open_in_thread(empty_folder()) as cwd:
        if (program := await locate(manifest, project_folder(root), cwd)) is None:
            return None
        if manifest.isolation == "monitored":
            return IsolationReport(harness, str(program), "monitored", await program.version(), [])
        try:
            cache = await verification_cache(program, locations.state_folder(), mode)
            found = await verify(cache, afresh=True)
        except OSError as error:
            raise BridgeError(f"{manifest.name} cannot be verified: {error}.") from None
    return IsolationReport(
        harness, str(program), "verified" if found.passed else "failed", found.version, found.points
    )
