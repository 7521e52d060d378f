"""Where instructions are looked for: wherever any of the harnesses would, whichever is launched."""

import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from harness_bridge.base.environment import Environment
from harness_manifests import manifests
from harness_tools.project.instructions import Collector


def collect_users(collector: Collector, environment: Environment) -> None:
    """The user's own instructions, for all projects."""
    for manifest in manifests().values():
        places = manifest.instructions
        if folder := next(filter(None, map(environment.users_place, places.user_folders)), None):
            start = Path(folder).absolute()
            collector.add_files([start / name for name in places.user_files], ".")
            for name in places.user_rule_folders:
                collector.add_rules(start / name, ".")


def users_folders(environment: Environment) -> tuple[str, ...]:
    """Where the harnesses keep the user's files, as named and as they really are. With a slash."""
    patterns = (pattern for m in manifests().values() for pattern in m.instructions.user_folders)
    folders = [
        os.path.abspath(folder) for folder in map(environment.users_place, patterns) if folder
    ]
    return tuple(f"{form}/" for folder in folders for form in (folder, os.path.realpath(folder)))


def collect_folder(collector: Collector, folder: str) -> None:
    """The instructions of one folder of the project. Personal files come after the shared ones."""

    def inside(names: Iterable[str]) -> list[str]:
        return [posixpath.normpath(f"{folder}/{name}") for name in dict.fromkeys(names)]

    known = manifests().values()
    shared = inside(name for m in known for name in m.rules_files)
    local = inside(name for m in known for name in m.instructions.local_files)
    collector.add_files([*shared, *local], folder)
    for rules in inside(name for m in known for name in m.instructions.rule_folders):
        collector.add_rules(rules, folder)
