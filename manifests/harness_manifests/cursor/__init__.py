"""Cursor's `cursor-agent`, written from public sources and untested against the real program."""

from harness_manifests.contract import MonitoredAdapter, Recipe
from harness_manifests.cursor.attachment import attach, detach
from harness_manifests.cursor.headless import headless
from harness_manifests.cursor.isolation import isolate
from harness_manifests.cursor.probes import PROBES

ADAPTER = MonitoredAdapter(
    probes=PROBES,
    recipe=Recipe(isolate=isolate, headless=headless),
    attach=attach,
    detach=detach,
)
