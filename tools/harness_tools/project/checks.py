"""The project's own checks: which there are, and which a change calls for."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from harness_policy import Action, Category, Facts, Policy, Verdict, decide
from harness_policy.document import CommandSettings
from harness_policy.wildcards import MAX_PATTERN
from harness_tools.project.ecosystems import DETECTORS
from harness_tools.project.package import Check, Ecosystem, Folder, Package
from harness_tools.project.runners import SCRIPTS
from harness_tools.project.selection import CheckCommands
from harness_tools.sandbox.environment import command_environment
from harness_tools.sandbox.targets import TargetFinder
from harness_tools.workspace.paths import Workspace

__all__ = [
    "Check",
    "check_commands",
    "checks_for",
    "detect_checks",
    "detect_packages",
    "package_folders",
    "search_path",
]

# Where packages are by custom. Detection never walks the tree, so its cost is not the tree's.
_CUSTOMARY = ("*", "apps/*", "crates/*", "libs/*", "packages/*", "services/*")
_NOT_PACKAGES = {
    *("node_modules", "vendor", "third_party", "venv", "build", "dist", "target"),
    *("doc", "docs", "example", "examples", "test", "tests", "fixtures", "testdata"),
}
_MAX_FOLDERS = 300

_SOURCES: dict[Ecosystem, tuple[str, ...]] = {
    "node": SCRIPTS,
    "python": (".py", ".pyi"),
    "rust": (".rs",),
    "go": (".go",),
    "java": (".java", ".kt"),
}
_INTERPRETED = ("node", "python")


def search_path(workspace: Workspace, policy: Policy | None) -> str:
    """Where a command's program is looked for."""
    settings = policy.settings.commands if policy else CommandSettings()
    return command_environment(workspace.root, settings)["PATH"]


def check_commands(
    checks: Sequence[Check], workspace: Workspace, policy: Policy, targets: TargetFinder
) -> CheckCommands:
    """The commands that count as these checks. None may name what the policy hides."""

    def may_name(path: str) -> bool:
        read = Action(Category.READ, "cmd_run", path, surveys=path == ".")
        facts = Facts(date.today(), targets=targets.current)
        return decide(policy, read, facts).verdict is Verdict.ALLOW

    return CheckCommands(checks, workspace, may_name)


def detect_checks(workspace: Workspace, policy: Policy | None = None) -> list[Check]:
    """Find the project's test, lint and build commands from its files. Blocks."""
    packages = detect_packages(workspace, policy)
    return [check for package in packages for check in package.commands if check.kind != "dev"]


def package_folders(workspace: Workspace, packages: Iterable[Package]) -> list[Folder]:
    """The root, and the folder of each package."""
    paths = dict.fromkeys([".", *(package.folder for package in packages)])
    return [Folder(workspace, path) for path in paths]


def detect_packages(workspace: Workspace, policy: Policy | None = None) -> list[Package]:
    """Find the packages in the root, in the usual folders and in those a monorepo lists."""
    root = Folder(workspace, ".", search_path=search_path(workspace, policy))
    packages: list[Package] = []
    folders, seen = [root], {root.path}
    for folder in folders:  # grows on the way
        found = [package for detect in DETECTORS if (package := detect(folder))]
        packages += [replace(p, syntax_error=folder.syntax_errors.get(p.source)) for p in found]
        patterns = [member for package in found for member in package.members]
        if folder is root:
            patterns += _CUSTOMARY
        for inner in _members(folder, patterns):
            if inner.path not in seen and len(folders) < _MAX_FOLDERS:
                seen.add(inner.path)
                folders.append(inner)
    return packages


def _members(folder: Folder, patterns: Sequence[str]) -> Iterator[Folder]:
    patterns = [pattern for pattern in patterns if len(pattern) <= MAX_PATTERN]
    excluded = [folder.at(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
    for pattern in patterns:
        if not pattern.startswith("!"):
            for inner in _glob(folder, posixpath.normpath(pattern).split("/")):
                if not any(fnmatchcase(inner.path, unwanted) for unwanted in excluded):
                    yield inner


def _glob(folder: Folder, parts: Sequence[str]) -> Iterator[Folder]:
    """The folders that match. Each is tried once for each part, however many ways lead to it."""
    pending, seen = [(folder, 0, False)], set()
    while pending:
        folder, index, is_second_level = pending.pop()
        if (folder.path, index, is_second_level) in seen:
            continue
        seen.add((folder.path, index, is_second_level))
        if index == len(parts):
            yield folder
            continue
        part = "*" if is_second_level else parts[index]
        for name in reversed(list(folder)):
            is_guess = name != part and (name.startswith(".") or name in _NOT_PACKAGES)
            if not is_guess and fnmatchcase(name, part) and (inner := folder.inner(name)):
                if part == "**":  # two levels, and not any number
                    pending.append((inner, index, True))
                pending.append((inner, index + 1, False))


def checks_for(checks: Sequence[Check], changed: Collection[str]) -> list[Check]:
    """Those of `checks` that a change to any of these paths could make fail."""
    return [check for check in checks if any(_concerns(check, p, checks) for p in changed)]


def _concerns(check: Check, path: str, checks: Iterable[Check]) -> bool:
    language = next((name for name, ends in _SOURCES.items() if path.endswith(ends)), None)
    if not _is_under(path, check.cwd):
        # A lock file or a shared configuration counts for the packages below it.
        shared = language in (None, check.ecosystem) and not path.endswith((".md", ".rst"))
        return shared and _is_under(check.cwd, posixpath.dirname(path) or ".")
    if language in (None, check.ecosystem) or check.ecosystem == "make":
        return True
    # Source in another language is left to that language's checks, if it has some elsewhere.
    # In one folder, compiled code is likely to be built into the other, as an extension module.
    return not any(
        other.ecosystem == language
        and (other.cwd != check.cwd or language in _INTERPRETED)
        and _is_under(path, other.cwd)
        for other in checks
    )


def _is_under(path: str, folder: str) -> bool:
    return folder == "." or f"{path}/".startswith(f"{folder}/")
