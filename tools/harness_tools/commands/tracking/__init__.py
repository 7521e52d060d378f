"""Finds what changed while a command ran, for the result, the run's diff and undo."""

from harness_tools.commands.tracking.tracker import Tracker
from harness_tools.commands.tracking.watch import Watch

__all__ = ["Tracker", "Watch"]
