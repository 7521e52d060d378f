"""The file tools for a user who is not root."""

import os

from tests.support.files import edits, read_all
from tests.support.users import ROOT, unprivileged_agent


async def test_a_file_in_an_unlistable_folder_is_read(project):
    project.write({"locked/a.txt": "one\n"})
    (project.root / "locked").chmod(0o111)
    async with unprivileged_agent(project) as agent:
        assert await agent.ok("fs_read", path="locked/a.txt") == "1\tone"


async def test_replacing_another_users_file_is_mentioned(project, monkeypatch):
    project.write({"mine.txt": "one\n", "theirs.txt": "one\n"})
    (project.root / "theirs.txt").chmod(0o666)
    async with unprivileged_agent(project) if ROOT else project.agent() as agent:
        await read_all(agent, "mine.txt", "theirs.txt")
        assert "yours" not in await agent.ok("fs_edit", edits=edits("mine.txt", "one", "two"))
        if ROOT:
            os.chown(project.root / "theirs.txt", 4321, 4321)
        else:  # nobody else can give a file away, so the bridge is told that it is another user
            monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        told = await agent.ok("fs_edit", edits=edits("theirs.txt", "one", "two"))
    assert "theirs.txt was another user's. Replacing it makes it yours." in told
    assert project.read("theirs.txt") == "two\n"
