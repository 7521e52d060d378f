"""The skills that the harnesses would see."""

from harness_bridge.base import locations
from harness_bridge.toolset.skills import skills
from harness_tools.project.skills import Skill


def list_skills(root: str) -> list[Skill]:
    return skills(locations.workspace_root(root))
