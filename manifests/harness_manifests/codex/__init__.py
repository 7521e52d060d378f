"""Codex."""

from harness_manifests.codex.attachment import attach, detach
from harness_manifests.codex.conversations import take_up
from harness_manifests.codex.headless import headless
from harness_manifests.codex.interface import interface
from harness_manifests.codex.isolation import isolate
from harness_manifests.codex.probes import PROBES
from harness_manifests.codex.verification import verification_setup
from harness_manifests.contract import Recipe, VerifiableAdapter

ADAPTER = VerifiableAdapter(
    probes=PROBES,
    recipe=Recipe(isolate=isolate, headless=headless, interface=interface, take_up=take_up),
    attach=attach,
    detach=detach,
    verification_setup=verification_setup,
)
