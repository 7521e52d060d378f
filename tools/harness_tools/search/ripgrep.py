"""Finding the ripgrep program."""

import os
import sysconfig
from pathlib import Path

from harness_tools.errors import ToolError
from harness_tools.process import find_program, is_executable


def find_ripgrep(root: Path) -> str:
    # The copy beside our own interpreter is as trustworthy as our own code.
    bundled = os.path.join(sysconfig.get_path("scripts"), "rg")
    if program := (bundled if is_executable(bundled) else find_program("rg", root)):
        return program
    raise ToolError("failed", "ripgrep is not installed. Ask the user to install it.")
