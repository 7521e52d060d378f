"""Skills: folders with a SKILL.md, as the harnesses find them."""

import glob
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from harness_tools.project.front_matter import one_line, split_front_matter
from harness_tools.sandbox.outside import expand

SKILL_FILE = "SKILL.md"

Origin = Literal["project", "user", "plugin", "host"]

_HEAD_BYTES = 64 * 1024


@dataclass(frozen=True)
class SkillPlaces:
    """The folders in which one harness looks for skills."""

    harness: str
    project: Sequence[str]
    """Folders relative to the root."""
    user: Sequence[str]
    """Globs, which may begin with `~` or a variable."""


@dataclass(frozen=True)
class Skill:
    """One skill, with the harnesses that would find it."""

    name: str
    description: str
    path: Path
    """The real path of its folder."""
    origin: Origin
    harnesses: tuple[str, ...]


def find_skills(root: Path, places: Iterable[SkillPlaces]) -> list[Skill]:
    """Find all skills, merged by real path. Of two with one name, the project's comes first."""
    found: dict[Path, Skill] = {}
    for place in places:
        for folder, origin in _folders(root, place):
            if skill := found.get(folder) or _describe(folder, origin):
                harnesses = tuple(dict.fromkeys([*skill.harnesses, place.harness]))
                found[folder] = replace(skill, harnesses=harnesses)
    return sorted(found.values(), key=lambda s: (s.name, s.origin != "project", s.path))


def hosts_skill(folder: Path) -> Skill | None:
    """The skill in a folder that a host has named, by its real path."""
    return _describe(folder, "host") if is_self_contained(folder) else None


def is_self_contained(folder: Path) -> bool:
    """Whether no link takes this folder, or its SKILL.md, elsewhere."""
    return Path(os.path.realpath(folder / SKILL_FILE)).is_relative_to(folder)


def _folders(root: Path, place: SkillPlaces) -> Iterator[tuple[Path, Origin]]:
    patterns: list[tuple[str, Origin]] = [
        (glob.escape(str(root / folder)), "project") for folder in place.project
    ]
    for pattern in place.user:
        first, slash, rest = pattern.partition("/")
        if (start := expand(first)) is not None:
            origin: Origin = "plugin" if "/plugins/" in pattern else "user"
            patterns.append((glob.escape(start) + slash + rest, origin))
    for pattern, origin in patterns:
        for depth in ("*", "*/*"):  # skills may be sorted into groups
            for file in sorted(glob.glob(f"{pattern}/{depth}/{SKILL_FILE}")):
                folder, real = Path(file).parent.resolve(), Path(file).resolve()
                # A repository chooses where its links lead, so they may not leave it.
                if origin != "project" or (folder.is_relative_to(root) and real.parent == folder):
                    yield folder, origin


def _describe(folder: Path, origin: Origin) -> Skill | None:
    if not os.path.isfile(folder / SKILL_FILE):
        return None
    try:
        with open(folder / SKILL_FILE, "rb") as file:
            data = file.read(_HEAD_BYTES)
    except OSError:
        return None
    entries, _ = split_front_matter(data.decode(json.detect_encoding(data), "replace"))
    name, description = one_line(entries, "name"), one_line(entries, "description")
    return Skill(name or folder.name, description, folder, origin, ())
