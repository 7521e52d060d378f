"""Runs of the real Claude Code in a worktree."""

from pathlib import Path

from tests.support.harnesses import events_of
from tests.support.project import Project


def run_in_worktree(project, *flags, policy="coding", **options):
    """The run's id, its root, and its events."""
    command = ["run", "claude", "Fix it.", "--policy", policy, "--worktree", "--json", *flags]
    events = events_of(project.harness(*command, **options))
    root = Path(events[0]["root"])
    return events[0]["run"], Project(root) if root.exists() else None, events


def has_no_worktree(project, home):
    listed = project.git("worktree", "list").splitlines()
    folders = list(home.rglob("checkouts/*"))
    return (len(listed), project.git("branch"), folders) == (1, "* main\n", [])
