"""Codex."""

from harness_manifests.codex.attachment import attach, detach
from harness_manifests.codex.probes import PROBES
from harness_manifests.codex.recipe import plan
from harness_manifests.codex.verification import trial

__all__ = ["PROBES", "attach", "detach", "plan", "trial"]
