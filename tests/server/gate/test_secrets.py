"""No tool gives a secret away, by any route."""

import pytest

from harness_bridge import Answer

SECRET = "hunter2-c0ffee"
NAMES = [".env", "config/prod.yml", "keys/id_rsa"]


def attempts(name):
    folder = name.rpartition("/")[0]
    yield "fs_read", {"path": name}
    yield "fs_read", {"path": f"./x/../{name}"}
    yield "fs_search", {"pattern": "hunter", "path": name}
    yield "fs_search", {"pattern": "hunter", "glob": name}
    yield "fs_edit", {"edits": [{"path": name, "old": "KEY=hunter3", "new": "x"}]}
    yield "fs_write", {"path": name, "content": "x", "overwrite": True}
    yield "fs_patch", {"patch": f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-KEY=hunter3\n+x\n"}
    moving = f"*** Update File: {name}\n*** Move to: plain\n@@\n+x"
    yield "fs_patch", {"patch": f"*** Begin Patch\n{moving}\n*** End Patch"}
    yield "git_diff", {"ref": "HEAD~1", "paths": [name]}
    yield "git_show", {"ref": "HEAD", "path": name}
    yield "git_show", {"ref": f"HEAD:{name}"}
    yield "git_log", {"path": name}
    yield "git_commit", {"message": "Commit", "paths": [name]}
    if not name.startswith("link"):  # moving or deleting a link leaves its target alone
        yield "fs_patch", {"patch": f"*** Begin Patch\n*** Delete File: {name}\n*** End Patch"}
        for path in filter(None, (name, folder)):
            yield "fs_move", {"source": path, "destination": "plain"}
            yield "fs_delete", {"path": path, "recursive": True}


SURVEYS = [
    ("fs_search", {"pattern": "hunter", "context": 2}),
    ("fs_list", {"depth": 3}),
    ("fs_find", {"glob": "**/*"}),
    ("git_status", {}),
    ("git_diff", {}),
    ("git_diff", {"ref": "HEAD~1"}),
    ("git_show", {"ref": "HEAD"}),
    ("project_inspect", {}),
    ("run_changes", {}),
]


@pytest.fixture
def policy(project):
    return project.policy("extends = 'ask'\nsecrets = ['config/prod.yml']")


async def test_no_result_preview_or_log_holds_a_secret(project, policy):
    project.commit({"README.md": "hunter-gatherer\n"})
    project.commit(dict.fromkeys(NAMES, f"KEY={SECRET}\n"))
    project.write(dict.fromkeys(NAMES, f"KEY={SECRET}\nMORE={SECRET}\n"))
    (project.root / "link").symlink_to(".env")
    (project.root / "linked").symlink_to("config")
    tree, said = project.tree(), []

    async def agrees(request):
        said.append(repr(request))
        return Answer.allow()

    async with project.agent(policy, approver=agrees) as agent:
        calls = [call for name in (*NAMES, "link", "linked/prod.yml") for call in attempts(name)]
        assert {tool for tool, _ in calls + SURVEYS} <= set(await agent.tool_names())
        for tool, arguments in calls:
            said.append(await agent.call(tool, **arguments))
            assert "takes:" not in said[-1], "the attempt is malformed"
        said += [await agent.ok(tool, **arguments) for tool, arguments in SURVEYS]
    said += [event.to_json() async for event in agent.endpoint.events()]
    said.append(project.harness("log", "--json").stdout)
    assert [text for text in said if SECRET in text] == []
    assert any("hunter-gatherer" in text for text in said)
    assert project.tree() == tree


async def test_a_secret_that_the_run_made_stays_hidden_from_it(project, policy):
    async def agrees(request):
        return Answer.allow()

    async with project.agent(policy, approver=agrees) as agent:
        await agent.ok("fs_write", path=".env", content="KEY=placeholder\n")
        project.write({".env": f"KEY={SECRET}\n"})
        changes = await agent.ok("run_changes")
        assert "KEY" not in changes
        assert "1 path left out" in changes
        await agent.fails("denied", "run_undo")
    assert project.read(".env") == f"KEY={SECRET}\n"
