import pytest

from tests.support.git_host import HELPER, PASSWORD, git_host
from tests.support.repositories import sibling


@pytest.fixture
def identity(home):
    (home / ".gitconfig").write_text("[user]\nname = user\nemail = user@example.invalid\n")


@pytest.fixture
def bare(project):
    """The project's `origin`, which has its first commit."""
    bare = sibling(project, "bare.git")
    bare.git("init", "--bare", "-b", "main")
    project.commit({"a": "1\n"}, "First")
    project.git("remote", "add", "origin", "../bare.git")
    project.git("push", "--set-upstream", "origin", "main")
    return bare


@pytest.fixture
def host(project, bare, monkeypatch):
    """`origin` is now reached over HTTP, with the user's credential helper."""
    with git_host(bare.root.parent) as host:
        project.git("remote", "set-url", "origin", f"{host.url}/bare.git")
        project.git("config", "--global", "credential.helper", HELPER)
        monkeypatch.setenv("MADE_UP_PASSWORD", PASSWORD)
        yield host
