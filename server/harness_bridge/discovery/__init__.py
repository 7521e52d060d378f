"""Which harnesses are installed, and in what state."""

from harness_bridge.discovery.survey import Harness, discover

__all__ = ["Harness", "discover"]
