"""What makes the policy hold for commands: bubblewrap on Linux, Seatbelt on macOS."""

from harness_tools.sandbox.mechanism import Mechanism, find_mechanism, hide_folders
from harness_tools.sandbox.sandbox import Sandbox, SandboxError, open_sandbox

__all__ = [
    "Mechanism",
    "Sandbox",
    "SandboxError",
    "find_mechanism",
    "hide_folders",
    "open_sandbox",
]
