"""Committing and pushing files that Git LFS tracks, with the real git-lfs."""

import hashlib
import os
import shutil

import pytest

from tests.support.approvals import Approver, Person
from tests.support.commands import needs_sandbox
from tests.support.commits import reader
from tests.support.repositories import Tripwire

pytestmark = [
    pytest.mark.usefixtures("lfs"),
    pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed"),
]

CONTENT = b"\0large\n"
OBJECT = hashlib.sha256(CONTENT).hexdigest()
STORED = f"lfs/objects/{OBJECT[:2]}/{OBJECT[2:4]}/{OBJECT}"


@pytest.fixture
def lfs(identity, project, bare):
    project.git("lfs", "install", "--skip-repo")
    project.write({".gitattributes": "*.bin filter=lfs -text\n", "big.bin": CONTENT})
    os.utime(project.root / "big.bin", (1, 1))  # git compares the content of a very new file


def pointer(repository):
    with reader(repository) as repo:
        return repo.tree("main")["big.bin"].data_stream.read().decode()


async def test_a_file_is_committed_through_the_users_filter_only(project, home):
    tripwire = Tripwire(home)
    for step in ("clean", "process"):
        project.git("config", f"filter.lfs.{step}", str(tripwire))
    project.write({".lfsconfig": f'[lfs "extension.x"]\nclean = {tripwire}\n'})
    async with project.agent(approver=Person()) as agent:
        await agent.fails("denied", "git_commit", message="Big", paths=["."])
    assert not (project.root / ".git" / STORED).exists()
    async with project.agent(approver=Approver()) as agent:
        await agent.ok("git_commit", message="Big", paths=["."])
        assert (await agent.ok("git_status")).endswith("No changes.")
    assert f"oid sha256:{OBJECT}\n" in pointer(project)
    assert (project.root / ".git" / STORED).read_bytes() == CONTENT
    assert tripwire.runs == ""


async def test_an_extension_of_the_repository_is_not_run(project, home):
    tripwire = Tripwire(home)
    project.git("config", "lfs.extension.x.clean", str(tripwire))
    async with project.agent(approver=Approver()) as agent:
        assert "filter" in await agent.fails("failed", "git_commit", message="Big", paths=["."])
    assert tripwire.runs == ""
    assert tripwire.is_run_by(project, "add", ".")


async def test_a_conflict_between_pointers_is_not_stored_as_the_file(project):
    project.commit({})
    project.git("switch", "-c", "side")
    project.commit({"big.bin": "side"})
    project.git("switch", "main")
    project.commit({"big.bin": "main"})
    project.git("merge", "side", check=False)
    async with project.agent(approver=Approver()) as agent:
        assert "big.bin: line 2" in await agent.fails("invalid", "git_commit", paths=["big.bin"])
        project.write({"big.bin": CONTENT})
        await agent.ok("git_commit", paths=["big.bin"])
    assert OBJECT in pointer(project)


@needs_sandbox
async def test_objects_go_with_a_push_past_the_hooks_of_lfs(project, bare):
    project.git("lfs", "install")
    bare.root = bare.root.rename(bare.root.with_name("it's #1 é.git"))
    project.git("remote", "set-url", "origin", str(bare.root))
    async with project.agent(approver=(approver := Approver())) as agent:
        assert "exited" not in await agent.ok("git_commit", message="Big", paths=["."])
        assert "1 commit and 1 LFS object" in await agent.ok("git_push")
    assert "Git LFS uploads 1 object" in approver.requests[1].preview
    assert OBJECT in pointer(bare)
    assert (bare.root / STORED).read_bytes() == CONTENT


async def test_objects_go_to_the_remotes_host_whatever_the_checkout_says(project, bare, host):
    async with project.agent(approver=Approver()) as agent:
        await agent.ok("git_commit", message="Big", paths=["."])
        project.write({".lfsconfig": f"[lfs]\nurl = {host.url}/elsewhere\n"})
        await agent.ok("git_push")
    assert host.lfs_objects == [CONTENT]
    assert not any("elsewhere" in path for path in host.paths)
    assert OBJECT in pointer(bare)


@pytest.mark.parametrize("obstacle", ["address", "program", "object"])
async def test_nothing_is_pushed_if_the_objects_cannot_go(project, bare, host, home, obstacle):
    tripwire = Tripwire(home)
    if obstacle == "address":
        project.write({".lfsconfig": f"[lfs]\nurl = {host.url}/elsewhere\n"})
    async with project.agent(approver=Approver()) as agent:
        await agent.ok("git_commit", message="Big", paths=["."])
        if obstacle == "program":
            project.git("config", "lfs.customtransfer.x.path", str(tripwire))
            project.git("config", "lfs.standalonetransferagent", "x")
        elif obstacle == "object":
            (project.root / ".git" / STORED).unlink()
        assert "LFS objects" in await agent.fails("failed", "git_push")
    assert (host.lfs_objects, tripwire.runs) == ([], "")
    assert bare.git("log", "--format=%s") == "First\n"
