"""A scripted model API on loopback, so that real harness programs run with no account."""

from harness_bridge.testing.model import ModelRequest, ScriptedModel
from harness_bridge.testing.steps import Call, Fail, NativeCall, Say, Stall

__all__ = ["Call", "Fail", "ModelRequest", "NativeCall", "Say", "ScriptedModel", "Stall"]
