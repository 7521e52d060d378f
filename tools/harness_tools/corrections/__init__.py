"""Faulty arguments: corrected where the meaning is plain, or else answered with an example."""

from harness_tools.corrections.correcting import corrected, with_declared_types
from harness_tools.corrections.suggesting import nearest_call

__all__ = ["corrected", "nearest_call", "with_declared_types"]
