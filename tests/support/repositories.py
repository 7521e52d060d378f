"""Repositories in the states that the git tools have to cope with."""

import subprocess

from tests.support.project import Project


def sibling(project, name):
    return Project(project.root.with_name(name))


def subfolder(project, name):
    """The same repository, with a folder in it as the workspace."""
    return Project(project.root / name)


def clone(origin, project, *options):
    project.git("clone", *options, f"file://{origin.root}", ".")


def add_submodule(project, inner, path):
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), path)
    project.commit({})


def conflict(project, operation="merge"):
    project.commit({"a": "base\n"})
    project.git("switch", "-c", "side")
    project.commit({"a": "side\n"})
    project.git("switch", "main")
    project.commit({"a": "main\n"})
    project.git(operation, "side", check=False)


class Tripwire:
    """A program that leaves a mark when it runs."""

    def __init__(self, folder):
        self.program, self._mark = folder / "tripwire", folder / "tripped"
        self.program.write_text(f'#!/bin/sh\necho "$0 $*" >> {self._mark}\nexit 1\n')
        self.program.chmod(0o755)

    def __str__(self):
        return str(self.program)

    @property
    def runs(self):
        return self._mark.read_text() if self._mark.exists() else ""

    def is_run_by(self, project, *arguments):
        """Shows that the trap is set: plain git walks into it."""
        project.git(*arguments, check=False, stdin=subprocess.DEVNULL)
        return bool(self.runs)
