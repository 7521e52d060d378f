"""OpenCode."""

from harness_manifests.opencode.attachment import attach, detach
from harness_manifests.opencode.probes import PROBES
from harness_manifests.opencode.recipe import plan
from harness_manifests.opencode.verification import trial

__all__ = ["PROBES", "attach", "detach", "plan", "trial"]
