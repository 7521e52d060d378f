"""project_inspect and project_skill. Neither runs anything, and neither grants anything."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import anyio

from harness_policy import Action, Category, Policy
from harness_tools.errors import ToolError
from harness_tools.project.checks import (
    Check,
    checks_for,
    detect_packages,
    search_path,
)
from harness_tools.project.installed import missing
from harness_tools.project.narrowing import narrowed
from harness_tools.project.package import Package
from harness_tools.project.selection import CheckCommands
from harness_tools.project.skills import SKILL_FILE, Skill
from harness_tools.results import PAGE_BYTES, Result, clip, withheld
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall
from harness_tools.workspace.paths import MAX_DEPTH, Location, Workspace

_MAX_RESOURCES_NAMED = 40


@dataclass(frozen=True)
class ProjectInfo:
    """What the project tools know about the project of one run."""

    policy: Policy
    checks: Sequence[Check]
    """As detected when the run started."""
    rules_files: Collection[str]
    skills: Callable[[], Sequence[Skill]]


class InspectArguments(Arguments):
    """The arguments of project_inspect."""

    changed: list[str] | None = None
    """Only the checks that these paths could break."""


class ProjectInspect(ToolCall):
    """A call of project_inspect. What comes from files that the policy hides is left out."""

    def __init__(self, project: ProjectInfo, arguments: InspectArguments, context: Context) -> None:
        self._project, self._context = project, context
        self._checks, self._changed = project.checks, arguments.changed
        self._narrowed: Sequence[Check] = ()
        self._hidden: set[str] = set()
        self.actions = [context.action(Category.READ, Location("."), surveys=True)]

    async def name_actions(self) -> None:
        if self._changed is not None:
            await anyio.to_thread.run_sync(self._narrow, self._changed)

    def _narrow(self, changed: Sequence[str]) -> None:
        project, workspace = self._project, self._context.workspace
        paths = [workspace.resolve(path).path for path in changed]
        self._checks = checks_for(project.checks, paths)
        covered = CheckCommands(project.checks, workspace, self._context.may_read)
        parts = (
            narrowed(check, paths, workspace, self._context.may_read) for check in self._checks
        )
        self._narrowed = [part for part in parts if part and (part.cwd, part.argv) in covered]

    async def apply(self) -> Result:
        sections = await anyio.to_thread.run_sync(self._sections)
        lines = []
        for heading, items in sections.items():
            lines += [f"{heading}:", *(f"  {item}" for item in items)] if items else []
        text = "\n".join(lines) or "No known kind of project is here. Look around with fs_list."
        return Result(text + withheld(len(self._hidden)))

    def _sections(self) -> dict[str, list[str]]:
        project, workspace = self._project, self._context.workspace
        packages = [
            p for p in detect_packages(workspace, project.policy) if self._may_show(p.source)
        ]
        commands = [command for package in packages for command in package.commands]
        folders = dict.fromkeys([".", *(package.folder for package in packages)])
        rules = [os.path.normpath(f"{f}/{name}") for f in folders for name in project.rules_files]
        return {
            "Packages": list(map(_package_line, packages)),
            "Syntax errors, so checks may be missing": [
                f"{quoted(p.source)}: {clip(p.syntax_error, 300)}"
                for p in packages
                if p.syntax_error
            ],
            "Rules files": [
                quoted(path)
                for path in rules
                if os.path.isfile(workspace.root / path) and self._may_show(path)
            ],
            "Checks, for cmd_run": self._described(self._checks),
            "Quicker, for only these paths or the tests named after them": (
                self._described(self._narrowed)
            ),
            "Added during this run, so the policy treats them as ordinary commands": (
                self._described([c for c in commands if c.kind != "dev" and self._is_new(c)])
            ),
            "Dev servers, for cmd_run with background": (
                self._described([command for command in commands if command.kind == "dev"])
            ),
            "Skills, for project_skill": [
                _skill_line(s)
                for s in project.skills()
                if not s.path.is_relative_to(workspace.root)
                or self._may_show(str(s.path / SKILL_FILE))
            ],
        }

    def _is_new(self, command: Check) -> bool:
        return all((c.cwd, c.argv) != (command.cwd, command.argv) for c in self._project.checks)

    def _described(self, commands: Sequence[Check]) -> list[str]:
        lines, workspace = [], self._context.workspace
        programs = search_path(workspace, self._project.policy)
        for command in commands:
            if self._may_show(command.source):
                cwd = "" if command.cwd == "." else f" cwd={quoted(command.cwd)}"
                argv = json.dumps(command.argv)
                line = f"{command.kind}: argv={argv}{cwd} ({quoted(command.source)})"
                lacks = missing(command, workspace.root, programs)
                lines.append(f"{line} [missing: {lacks}]" if lacks else line)
        return lines

    def _may_show(self, path: str) -> bool:
        try:
            if self._context.may_read(self._context.workspace.resolve(path).path):
                return True
        except ToolError:
            pass
        self._hidden.add(path)
        return False


def _package_line(package: Package) -> str:
    line = f"{quoted(package.folder)}: {package.ecosystem}, with {package.manager}"
    absent = package.absent_manager
    return f"{line}, since {absent} is not installed" if absent else line


def _skill_line(skill: Skill) -> str:
    source = f"{skill.origin}; {', '.join(skill.harnesses)}" if skill.harnesses else skill.origin
    return f"{quoted(skill.name)} ({source}): {clip(skill.description, 300)}"


class SkillArguments(Arguments):
    """The arguments of project_skill."""

    name: str
    resource: str = SKILL_FILE
    """Another file of the skill."""


class ProjectSkill(ToolCall):
    """A call of project_skill. It can read outside the root, but only inside a skill."""

    def __init__(self, project: ProjectInfo, arguments: SkillArguments, context: Context) -> None:
        self._project, self._arguments, self._context = project, arguments, context

    async def name_actions(self) -> None:
        name, resource, context = self._arguments.name, self._arguments.resource, self._context
        skills = await anyio.to_thread.run_sync(self._project.skills)
        skill = next((skill for skill in skills if skill.name == name), None)
        if skill is None:
            raise ToolError("not_found", f"There is no skill {name!r}. project_inspect lists them.")
        self._skill, self._folder, wanted = skill.path, Workspace(skill.path), resource
        if resource == SKILL_FILE and (real := _linked_by_user(skill, context.workspace.root)):
            self._folder, wanted = Workspace(real.parent), real.name
        try:
            self._file = self._folder.resolve(wanted)
        except ToolError as error:
            raise ToolError(
                error.code, f"{quoted(resource)} is not a file of the skill {quoted(name)}."
            ) from None
        if skill.path.is_relative_to(context.workspace.root):
            location = context.workspace.resolve(os.path.join(skill.path, resource))
            self.actions = [context.action(Category.READ, location)]
        elif any(map(self._project.policy.guards.is_secret, (self._file.path, resource))):
            raise ToolError(
                "denied", f"{quoted(resource)} may hold secrets. Ask the user what you need."
            )
        else:  # outside the root there is no path for a rule to match
            self.actions = [Action(Category.READ, context.tool)]

    async def apply(self) -> Result:
        return await anyio.to_thread.run_sync(self._load)

    def _load(self) -> Result:
        with self._folder.open(self._file.path) as file:
            data = file.read(4 * PAGE_BYTES)
        text = data.decode(json.detect_encoding(data), "replace")
        if "\0" in text:
            raise ToolError(
                "invalid", f"{quoted(self._file.path)} is not text, so it cannot be shown."
            )
        resource = os.path.normpath(self._arguments.resource)
        heading = f"[{quoted(str(self._skill / resource))}. A skill permits nothing by itself."
        if resource == SKILL_FILE and (others := self._resources()):
            heading += f" Its resources: {clip(', '.join(map(quoted, others)), 1000)}."
        return Result(f"{heading}]\n{text}")

    def _resources(self) -> list[str]:
        return list(islice(filter(self._may_name, _files(self._skill)), _MAX_RESOURCES_NAMED))

    def _may_name(self, name: str) -> bool:
        path, root = self._skill / name, self._context.workspace.root
        if path.is_relative_to(root):
            return self._context.may_read(str(path.relative_to(root)))
        return not self._project.policy.guards.is_secret(name)


def _linked_by_user(skill: Skill, root: Path) -> Path | None:
    """The real path of a skill's SKILL.md, which a dotfile manager may have linked.

    None if the chain of links leads through the workspace.
    """
    path = skill.path / SKILL_FILE
    while os.path.isfile(path) and not path.is_relative_to(root):  # false for a loop of links
        if not path.is_symlink():
            return path
        path = path.parent / path.readlink()
        path = path.parent.resolve() / path.name
    return None


def _files(folder: Path) -> Iterator[str]:
    for outer, folders, names in os.walk(folder):
        is_last = outer.removeprefix(str(folder)).count("/") >= MAX_DEPTH
        folders[:] = [] if is_last else sorted(name for name in folders if not name.startswith("."))
        paths = (os.path.relpath(os.path.join(outer, name), folder) for name in sorted(names))
        yield from (path for path in paths if path != SKILL_FILE)


def project_tools(project: ProjectInfo) -> list[Tool[Any]]:
    return [
        Tool(
            "project_inspect",
            "Start here: the project's packages, rules, checks, dev servers and skills.",
            InspectArguments,
            partial(ProjectInspect, project),
            [Category.READ],
        ),
        Tool(
            "project_skill",
            "Load a skill that project_inspect lists.",
            SkillArguments,
            partial(ProjectSkill, project),
            [Category.READ],
        ),
    ]
