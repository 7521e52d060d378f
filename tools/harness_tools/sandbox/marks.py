"""What the policy means for a command, path by path."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from enum import Flag, auto
from pathlib import Path

from harness_policy import Action, Category, Facts, Policy, Verdict, can_allow, decide
from harness_policy.anchoring import from_anchor
from harness_policy.patterns import PathPatterns
from harness_policy.targets import Targets
from harness_tools.workspace.ignores import Ignores

TOOL = "cmd_run"
"""The tool in whose name a command reads and writes."""

BUILD_OUTPUT = re.compile(
    r"(?:^|/)(?:build|dist|out|target|coverage|htmlcov|node_modules|\.?venv|__pycache__"
    r"|\.(?:\w*_)?cache|\.(?:tox|nox|next|nuxt|turbo|gradle|hypothesis|coverage|eslintcache)"
    r"|coverage\.xml|[^/]*\.(?:egg-info|tsbuildinfo))(?:/|$)"
)


class Mark(Flag):
    """How the sandbox treats a path. `NONE` means like the rest of the root."""

    NONE = 0
    HIDDEN = auto()
    READ_ONLY = auto()
    GUARDED = auto()
    """Something runs it by itself. It is read-only, and a command may not create it."""
    BUILD = auto()
    """Ignored build output, which stays writable although the policy denies writing it."""


class Marker:
    """Gives each path of a workspace the `Mark` that follows from the policy."""

    def __init__(self, root: Path, policy: Policy) -> None:
        self._root, self._policy, self._facts = root, policy, Facts(date.today())
        self._ignores = Ignores(root)
        self._shown = PathPatterns(
            policy.settings.sandbox.show_secrets, anchored=False, generous=False
        )
        layers = (policy.base, *policy.upper)
        self._policy_files = {
            path.resolve().relative_to(root).as_posix()
            for layer in layers
            for path in layer.files
            if path.resolve().is_relative_to(root)
        }
        rules = [r for layer in layers for r in layer.rules if r.decision.verdict is Verdict.DENY]
        self._deny_rules = {rule.decision.source for rule in rules}
        self.writes_allowed = can_allow(policy, Category.WRITE, TOOL, self._facts)
        # Most policies deny no path beyond the guards, and need no decision for each file.
        self._restricted = {
            category
            for category in (Category.READ, Category.WRITE)
            if any(category in rule.categories for rule in rules)
            or category.value not in policy.base.defaults
            or policy.base.defaults[category.value].decision.verdict is Verdict.DENY
        }
        if not self.writes_allowed:
            self._restricted.discard(Category.WRITE)

    @property
    def targets(self) -> Targets:
        """Where guarded names lead, as of the last look at the tree."""
        return self._facts.targets

    @targets.setter
    def targets(self, targets: Targets) -> None:
        self._facts = replace(self._facts, targets=targets)

    def mark(self, path: str, *, is_folder: bool, is_link: bool = False) -> Mark:
        guards, targets, mark = self._policy.guards, self._facts.targets, Mark.NONE
        is_git = path.rpartition("/")[2].casefold() == ".git"
        if is_git or path in self._policy_files or guards.runs_by_itself(path, targets):
            mark = Mark.GUARDED
        if is_link and guards.holds_self_running(path, targets):
            mark = Mark.GUARDED
        if guards.is_secret(path, targets):
            return mark | (Mark.READ_ONLY if self._is_shown(path) else Mark.HIDDEN)
        if not self._restricted:
            return mark
        spelled = f"{path}/" if is_folder else path
        if (source := self._denial(Category.READ, path)) and (
            source in self._deny_rules or not self._is_known_output(spelled)
        ):
            return mark | Mark.HIDDEN
        if not mark and (source := self._denial(Category.WRITE, path)):
            # A rule that names an ignored folder may be there to protect it. A default is not.
            folder = spelled[: spelled.rfind("/") + 1]
            is_build = self._is_known_output(spelled) or (
                source not in self._deny_rules and self._ignores.match(folder)
            )
            return Mark.BUILD if is_build else Mark.READ_ONLY
        return mark

    def is_secret(self, path: str) -> bool:
        return self._policy.guards.is_secret(path, self.targets)

    def hidden_above(self, top: Path) -> Iterator[Path]:
        """What to hide in the repository around the root, as far as no walk is needed to find it.

        That is the secrets in the folders above the root, and the paths that a project's file
        above the root names without `**`.
        """
        root = self._root
        folders = [folder for folder in root.parents if folder.is_relative_to(top)]
        for path in (path for folder in folders for path in _matching(folder, "*")):
            if self._hides(os.path.relpath(path, root)):
                yield path
        for layer in (self._policy.base, *self._policy.upper):
            rules = [
                rule
                for rule in layer.rules
                if rule.decision.verdict is Verdict.DENY
                and Category.READ in rule.categories
                and rule.holds_for(TOOL, self._facts.today)
            ]
            named = [*layer.settings.secrets, *(p for r in rules for p in r.table.paths or ())]
            anchor = layer.anchor(root)
            for path in (p for name in named if layer.prefix for p in _matching(anchor, name)):
                if not (path.is_relative_to(root) or root.is_relative_to(path)):
                    reading = Action(Category.READ, TOOL, str(path.relative_to(anchor)))
                    if self._hides(os.path.relpath(path, root)) or any(
                        rule.covers(reading) for rule in rules
                    ):
                        yield path

    def _hides(self, path: str) -> bool:
        return self.is_secret(path) and not self._is_shown(path)

    def _is_shown(self, secret: str) -> bool:
        """A link's target is shown only if every secret name of it is: a command can add one."""

        def is_named(path: str) -> bool:
            return self._shown.match(from_anchor(self._policy.base.prefix, path))

        names = self._policy.guards.secret_names(secret, self.targets)
        return is_named(secret) or all(map(is_named, names))

    def denies(self, category: Category, path: str) -> bool:
        action = Action(category, TOOL, path)
        return decide(self._policy, action, self._facts).verdict is Verdict.DENY

    def _is_known_output(self, path: str) -> bool:
        # mypy, Ruff, pytest and venv ignore their folders from inside, with a `*` of their own.
        probe = f"{path}anything" if path.endswith("/") else path
        return bool(BUILD_OUTPUT.search(path)) and self._ignores.match(probe)

    def _denial(self, category: Category, path: str) -> str | None:
        if category not in self._restricted:
            return None
        decision = decide(self._policy, Action(category, TOOL, path), self._facts)
        return decision.source if decision.verdict is Verdict.DENY else None


def _matching(folder: Path, pattern: str) -> list[Path]:
    """The paths from a folder that a pattern names, where `**` stands for one level."""
    pattern = pattern.replace("\\", "/").strip("/")
    return [folder / path for path in glob.glob(pattern, root_dir=folder, include_hidden=True)]
