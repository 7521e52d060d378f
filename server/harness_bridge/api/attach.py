"""Attaches the bridge to a harness that the user starts, or detaches it."""

from pathlib import Path

from harness_bridge.base import locations
from harness_bridge.errors import BridgeError
from harness_bridge.harnesses.attaching import (
    Effect,
    Listener,
    Ran,
    Rewritten,
    configure,
    serve_command,
)
from harness_bridge.harnesses.installed import manifest_of
from harness_bridge.project import open_project, policy_reference
from harness_manifests.attaching import Caveat
from harness_tools.process.threads import open_in_thread

__all__ = ["Caveat", "Effect", "Ran", "Rewritten", "attach_harness", "detach_harness"]


async def attach_harness(
    harness: str,
    root: str,
    on_step: Listener,
    *,
    policy: str | None,
    call_budget: float | None,
    dry_run: bool,
) -> Path:
    """Add `harness serve` to the harness's configuration. Returns the root's real path."""
    manifest, options = manifest_of(harness), []
    # A mistake in the policy is shown now, and not lost inside a harness.
    async with open_in_thread(open_project(root, policy)) as project:
        folder = project.workspace.root
    if chosen := policy_reference(policy):
        options += ["--policy", chosen]
    if call_budget:
        if call_budget > manifest.call_budget_s:
            limit = f"{manifest.call_budget_s:g}"
            raise BridgeError(f"{manifest.name} would not wait so long. Use at most {limit}.")
        options += ["--call-budget", f"{call_budget:g}"]
    await configure(manifest, folder, serve_command(folder, options), on_step, dry_run=dry_run)
    return folder


async def detach_harness(harness: str, root: str, on_step: Listener, *, dry_run: bool) -> Path:
    """Take out what attaching added. Returns the root's real path."""
    folder = locations.workspace_root(root)
    await configure(manifest_of(harness), folder, None, on_step, dry_run=dry_run)
    return folder
