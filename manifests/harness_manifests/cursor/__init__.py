"""Cursor's `cursor-agent`, written from public sources and untested against the real program."""

from harness_manifests.cursor.attachment import attach, detach
from harness_manifests.cursor.probes import PROBES
from harness_manifests.cursor.recipe import plan

__all__ = ["PROBES", "attach", "detach", "plan"]
