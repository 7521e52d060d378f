"""What a run changed: its diff, its undo and its redo."""

from harness_bridge.undo.diff import run_diff
from harness_bridge.undo.undoing import left_by_undo, redo, undo

__all__ = ["left_by_undo", "redo", "run_diff", "undo"]
