"""Finds the Python environment that a checkout is installed in, where that is not its `.venv`."""

import os
from pathlib import Path

from harness_bridge.runs.worktrees.relocation import Relocation

_INSTALLS = ("*.pth", "*.egg-link", "*.dist-info/direct_url.json")


def environment_elsewhere(root: Path, relocation: Relocation) -> Path | None:
    """The first Python on PATH, if it leads to a checkout that has no `.venv`."""
    if (root / ".venv").exists():
        return None
    for folder in map(Path, os.get_exec_path()):
        if folder.is_absolute() and os.path.exists(folder / "python"):
            prefix = folder.parent.resolve()
            return prefix if _leads_to_checkout(prefix, relocation) else None
    return None


def _leads_to_checkout(prefix: Path, relocation: Relocation) -> bool:
    for pattern in _INSTALLS:
        for file in prefix.glob(f"lib/python*/site-packages/{pattern}"):
            if file.is_file() and os.access(file, os.R_OK):
                data = file.read_bytes()
                if relocation.content(str(file), data) != data:
                    return True
    return False
