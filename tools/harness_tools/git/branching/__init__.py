"""The git tools that change branches, and the files with them.

Git's own commands would write files before anybody could decide on them. So the outcome is worked
out in trees, each path of it is decided, and the files go down the one write path.
"""

from typing import Any

from harness_tools.git.branching.branch import GIT_BRANCH
from harness_tools.git.branching.merge import GIT_MERGE
from harness_tools.git.branching.stash import GIT_STASH
from harness_tools.git.branching.switch import GIT_SWITCH
from harness_tools.tool import Tool

BRANCHING_TOOLS: tuple[Tool[Any], ...] = (GIT_BRANCH, GIT_SWITCH, GIT_STASH, GIT_MERGE)
