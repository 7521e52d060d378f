"""The one gate that every call passes."""

from harness_bridge.gate.gate import Caller, Gate

__all__ = ["Caller", "Gate"]
