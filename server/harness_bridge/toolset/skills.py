"""One inventory of the skills that the harnesses would see in a root."""

from pathlib import Path

from harness_manifests import manifests
from harness_tools.project.skills import Skill, SkillPlaces, find_skills


def skills(root: Path) -> list[Skill]:
    places = [
        SkillPlaces(manifest.id, manifest.paths.project_skills, manifest.paths.user_skills)
        for manifest in manifests().values()
    ]
    return find_skills(root.resolve(), places)
