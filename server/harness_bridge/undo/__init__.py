"""What a run changed: its diff, its undo and its redo."""

from harness_bridge.undo.diff import run_diff
from harness_bridge.undo.undoing import UndoResult, redo, undo

__all__ = ["UndoResult", "redo", "run_diff", "undo"]
