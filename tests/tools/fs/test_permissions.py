"""The file tools for a user who is not root."""

import os

import pytest
from mcp import Client, StdioServerParameters

from tests.support.files import edits
from tests.support.project import HARNESS, Agent

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0, reason="only root can hand a file to another user"
)


async def test_unlistable_folders_and_other_users_files(project):
    project.write({"locked/a.txt": "one\n", "theirs.txt": "one\n"})
    (project.root / "locked").chmod(0o111)
    (project.root / "theirs.txt").chmod(0o666)
    os.chown(project.root / "theirs.txt", 4321, 4321)
    as_user = ["--map-user=1000", "--map-group=1000", HARNESS, "serve", "--policy", "coding"]
    server = StdioServerParameters(
        command="unshare", args=as_user, cwd=project.root, env=dict(os.environ)
    )
    async with Client(server) as client:
        agent = Agent(client)
        assert await agent.ok("fs_read", path="locked/a.txt") == "1\tone"
        await agent.ok("fs_read", path="theirs.txt")
        assert "makes it yours" in await agent.ok(
            "fs_edit", edits=edits("theirs.txt", "one", "two")
        )
    assert project.read("theirs.txt") == "two\n"
