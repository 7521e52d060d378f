"""Codex."""

from harness_manifests.codex.probes import auth, models
from harness_manifests.codex.recipe import plan
from harness_manifests.codex.stream import StreamParser as parser  # noqa: N813

__all__ = ["auth", "models", "parser", "plan"]
