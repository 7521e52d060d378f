"""Repositories with two branches, and an independent look at what became of them."""

from git import Repo

from tests.support.commits import git_state

LINES = "".join(f"{number}\n" for number in range(1, 10))


def fork(project, theirs, ours=None, base=None):
    """Make `side` with the files `theirs`, and be on `main`. None deletes a file."""
    project.commit({"a": LINES} if base is None else base, "Base")
    project.git("switch", "-c", "side")
    change(project, theirs, "Theirs")
    project.git("switch", "main")
    if ours:
        change(project, ours, "Ours")


def change(project, files, message="Change"):
    if gone := [name for name, content in files.items() if content is None]:
        project.git("rm", "-r", "--", *gone)
    if written := {name: content for name, content in files.items() if content is not None}:
        project.write(written)
        project.git("add", "--force", "--", *written)
    project.git("commit", "-m", message)


def everything(project):
    return project.tree(), git_state(project)


def files(project):
    return {
        path: its[1].decode() for path, its in project.tree().items() if isinstance(its[1], bytes)
    }


def branch(project):
    with Repo(project.root) as repo:
        return None if repo.head.is_detached else repo.active_branch.name


def history(project, ref="HEAD"):
    """The subjects along the first parents."""
    with Repo(project.root) as repo:
        return [commit.summary for commit in repo.iter_commits(ref, first_parent=True)]


def parents(project):
    with Repo(project.root) as repo:
        return [parent.summary for parent in repo.head.commit.parents]


def status(project):
    with Repo(project.root) as repo:
        return repo.git.status("--short").splitlines()


def stashes(project):
    with Repo(project.root) as repo:
        return len(repo.git.stash("list").splitlines())
