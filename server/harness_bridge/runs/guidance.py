"""The instructions and skills that a host gives to all runs of its bridge."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness_bridge.base.arguments import expect
from harness_bridge.base.attachments import decode_text, read_given_file
from harness_bridge.errors import BridgeError
from harness_bridge.runs.inert_text import inert
from harness_manifests import manifests
from harness_tools.project.skills import SKILL_FILE, Skill, hosts_skill
from harness_tools.results import clip, valid_unicode
from harness_tools.text.quoting import quoted

_MAX_BYTES = 64 * 1024
_MAX_FILE_BYTES = 8 * _MAX_BYTES + 4  # in UTF-32, with two characters for each line end
_MAX_SKILLS = 50
_MAX_NAME_BYTES, _MAX_DESCRIPTION_BYTES = 200, 300

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Guidance:
    """What `Bridge(instructions=, skills=)` held when the bridge was opened."""

    instructions: str | None = None
    skills: Sequence[Skill] = ()

    def told(self, harness: str | None = None) -> str:
        """As a model is told it, through this harness or through a client that is not ours."""
        sections = []
        if self.instructions:
            heading = "The instructions of whoever started you, in place of any that they gave"
            sections.append(f"{heading} before:\n\n{self.instructions}")
        if self.skills:
            heading = "Skills for this work. Load one with project_skill when it fits your task:"
            sections.append("\n- ".join([heading, *map(_skill_line, self.skills)]))
        text = valid_unicode("\n\n".join(sections))
        return inert(text, manifests()[harness]) if text and harness else text


def check_guidance(instructions: StrPath | None, skills: Iterable[StrPath]) -> list[StrPath]:
    """Check the kinds of the arguments, with no I/O. Returns the skills' folders."""
    expect("instructions", instructions, str | os.PathLike | None, "text, or a file's Path")
    if isinstance(skills, str | bytes | Mapping) or not isinstance(skills, Iterable):
        raise BridgeError("skills must be a list of folders. Put it in [].")
    folders: list[StrPath] = []
    for folder in skills:
        expect("Each of skills", folder, str | os.PathLike, f"a folder with a {SKILL_FILE}")
        if len(folders) == _MAX_SKILLS:
            raise BridgeError(f"A bridge takes at most {_MAX_SKILLS} skills. Give fewer.")
        folders.append(folder)
    return folders


def load_guidance(instructions: StrPath | None, folders: Sequence[StrPath]) -> Guidance:
    """Read the files. It blocks."""
    skills: dict[str, Skill] = {}
    for skill in map(_skill, folders):
        if (other := skills.setdefault(skill.name, skill)).path != skill.path:
            raise BridgeError(
                f"The skills in {quoted(str(other.path))} and {quoted(str(skill.path))} are both "
                f"named {quoted(skill.name)}. Rename one."
            )
    return Guidance(None if instructions is None else _text(instructions), tuple(skills.values()))


def _text(given: StrPath) -> str:
    if isinstance(given, str):
        label, text, is_whole = "The text of instructions", given, True
    else:
        label = f"The file of instructions {quoted(os.fsdecode(given))}"
        data = read_given_file(label, given, _MAX_FILE_BYTES)
        is_whole = len(data) <= _MAX_FILE_BYTES
        text = decode_text(label, data, "Save it as plain text.") if is_whole else ""
    if not is_whole or len(text) > _MAX_BYTES or len(valid_unicode(text).encode()) > _MAX_BYTES:
        raise BridgeError(f"{label} is over 64 kB. Shorten it, or move parts into skills.")
    if not text.strip():
        raise BridgeError(f"{label} is empty. Check that it is the right one.")
    return valid_unicode(text.strip())


def _skill(given: StrPath) -> Skill:
    name = os.fsdecode(given)
    skill = None if "\0" in name else hosts_skill(Path(os.path.realpath(name)))
    if skill is None:
        raise BridgeError(
            f"The skill {quoted(name)} is not a folder with a readable {SKILL_FILE} inside it. "
            "Name each skill's own folder."
        )
    if len(valid_unicode(skill.name).encode()) > _MAX_NAME_BYTES:
        raise BridgeError(
            f"The skill {quoted(name)} has a name of over {_MAX_NAME_BYTES} bytes. Shorten it."
        )
    return skill


def _skill_line(skill: Skill) -> str:
    return f"{quoted(skill.name)}: {clip(skill.description, _MAX_DESCRIPTION_BYTES)}".rstrip(": ")
