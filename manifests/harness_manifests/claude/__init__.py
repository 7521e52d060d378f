"""Claude Code."""

from harness_manifests.claude.probes import auth, models
from harness_manifests.claude.recipe import plan
from harness_manifests.claude.stream import StreamParser as parser  # noqa: N813

__all__ = ["auth", "models", "parser", "plan"]
