"""Claude Code."""

from harness_manifests.claude.attachment import attach, detach
from harness_manifests.claude.probes import PROBES
from harness_manifests.claude.recipe import plan
from harness_manifests.claude.verification import trial

__all__ = ["PROBES", "attach", "detach", "plan", "trial"]
