"""Hooks for git_commit, and ways to see what a commit did."""

from git import Repo

ALLOWING = 'extends = "coding"\n[defaults]\ncommit = "allow"\n'


def hook(project, name, script, folder=".git/hooks"):
    project.write({f"{folder}/{name}": f"{script}\n"})
    (project.root / folder / name).chmod(0o755)


def committed(project):
    return project.git("show", "--format=", "--name-status", "--no-renames").split()


def reader(project):
    """An independent reader of a repository. Use it in a `with`, which ends its processes."""
    return Repo(project.root)


def git_state(project):
    """All that git has stored."""
    return {p: p.read_bytes() for p in (project.root / ".git").rglob("*") if p.is_file()}


def confined(project, more="", *, extends="coding", mode="required"):
    return project.policy(f'extends = "{extends}"\n[sandbox]\nmode = "{mode}"\n{more}')
