"""One inventory of the skills that the harnesses would see in a root."""

from collections.abc import Sequence
from pathlib import Path

from harness_manifests import manifests
from harness_tools.project.skills import Skill, SkillPlaces, find_skills, is_self_contained


def skills(root: Path, hosts: Sequence[Skill] = ()) -> list[Skill]:
    """A host's skills come first, and hide any other of the same name."""
    places = [
        SkillPlaces(manifest.id, manifest.paths.project_skills, manifest.paths.user_skills)
        for manifest in manifests().values()
    ]
    names = {skill.name for skill in hosts}
    return [
        # One may lie in a root, where a run could have put a link in its place since.
        *(skill for skill in hosts if is_self_contained(skill.path)),
        *(skill for skill in find_skills(root.resolve(), places) if skill.name not in names),
    ]
