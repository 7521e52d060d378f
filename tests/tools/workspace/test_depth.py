"""Folders nested far deeper than tools go: each call works, or is refused with the depth."""

import json
import os
import subprocess
from contextlib import closing

import pytest

from harness_bridge.base.locations import state_folder
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.pruning import prune
from harness_tools.workspace.paths import MAX_DEPTH
from tests.support.commands import any_command, needs_sandbox, python, sh

NAMED = f"over {MAX_DEPTH} deep"
DEEPEST = "/".join(["d"] * MAX_DEPTH)
_NEST = """
import os, sys
os.chdir(sys.argv[1])
for level in range(1, int(sys.argv[2]) + 1):
    os.mkdir(sys.argv[3])
    os.chdir(sys.argv[3])
    for name in sys.argv[4:] if level < 140 or level % 100 == 0 else ():
        with open(name, "w") as file:
            file.write("needle")
"""


def nest(folder, depth, name="d", files=("a.txt",)):
    subprocess.run([*python(_NEST), folder, str(depth), name, *files], check=True)


@pytest.fixture(autouse=True)
def _removed_for_pytest(tmp_path):
    """Its own clean-up recurses."""
    yield
    subprocess.run(["rm", "-rf", *tmp_path.iterdir()], check=True)


@pytest.mark.parametrize("depth", [1_200, 5_000])
async def test_file_tools_work_down_to_the_limit_and_name_it_below(project, depth):
    nest(project.root, depth)
    project.write({"package.json": json.dumps({"workspaces": ["*/" * depth]})})
    async with project.agent() as agent:
        assert "d/d/a.txt" in await agent.ok("fs_list", depth=20)
        assert NAMED in await agent.ok("fs_list", path=DEEPEST, depth=2)
        for tool, arguments in [
            ("fs_find", {"glob": "*.txt"}),
            ("fs_search", {"pattern": "needle", "mode": "paths"}),
        ]:
            text = await agent.ok(tool, **arguments)
            assert NAMED in text
            assert f"{DEEPEST}/a.txt" in text
            assert f"{DEEPEST}/d/" not in text
        await agent.ok("project_inspect")
        assert await agent.ok("fs_read", path=f"{DEEPEST}/a.txt") == "1\tneedle"
        await agent.ok("fs_write", path=f"{DEEPEST}/new.txt", content="new")
        refused = [
            ("fs_mkdir", {"path": f"{DEEPEST}/new"}),
            ("fs_list", {"path": f"{DEEPEST}/d"}),
            ("fs_move", {"source": "d", "destination": "e"}),
            ("fs_delete", {"path": "d", "recursive": True}),
        ]
        for folder in (f"{DEEPEST}/d", "/".join(["d"] * depth)):
            refused += [
                ("fs_read", {"path": f"{folder}/a.txt"}),
                ("fs_write", {"path": f"{folder}/b.txt", "content": ""}),
                ("fs_move", {"source": "d/a.txt", "destination": f"{folder}/b.txt"}),
                ("fs_delete", {"path": f"{folder}/a.txt"}),
            ]
        for tool, arguments in refused:
            code = "invalid" if len(str(arguments)) > 4_096 else "too_large"
            assert NAMED in await agent.fails(code, tool, **arguments)
    assert project.read("d/a.txt") == "needle"


async def test_a_tree_at_the_limit_can_be_moved_but_no_deeper(project):
    nest(project.root, MAX_DEPTH, "d" * 40)  # over PATH_MAX
    async with project.agent(project.policy('extends = "coding"\ndefaults.delete = "allow"')) as a:
        assert NAMED in await a.fails("too_large", "fs_move", source="d" * 40, destination="e/f")
        await a.ok("fs_move", source="d" * 40, destination="e")
        await a.ok("fs_delete", path="e", recursive=True)
    assert os.listdir(project.root) == []


@pytest.mark.parametrize("name", ["d", "over-path-max"])
async def test_git_tools_work_beside_a_deep_tree(project, name):
    project.commit({"top.txt": "old\n"}, "The first")
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@example.invalid")
    project.write({"top.txt": "new\n"})
    nest(project.root, 1_200, name)
    async with project.agent(project.policy('extends = "coding"\ndefaults.commit = "allow"')) as a:
        assert "modified: top.txt" in await a.ok("git_status")
        assert "+new" in await a.ok("git_diff")
        assert "The first" in await a.ok("git_log")
        assert "+old" in await a.ok("git_show", ref="HEAD")
        assert NAMED in await a.fails("too_large", "git_commit", message="All", paths=[name])
        await a.ok("git_commit", message="Top", paths=["top.txt"])


@needs_sandbox
@pytest.mark.parametrize(("depth", "name"), [(1_200, "d"), (100, "d" * 60), (20, "d" * 255)])
async def test_a_command_sees_no_secret_at_any_depth_and_is_told_why_the_tree_stays(
    project, depth, name
):
    nest(project.root, depth, name, files=[".env"])
    project.write({"control": "needle"})
    async with project.agent(any_command(project, mode="required")) as agent:
        reading = ["find", ".", "-type", "f", "-execdir", "cat", "{}", ";"]
        assert await agent.ok("cmd_run", argv=["env", "PATH=/usr/bin:/bin", *reading]) == (
            "Exit code 0.\nneedle"
        )
        assert NAMED in await agent.fails("failed", "cmd_run", argv=["rm", "-rf", name])


async def test_without_a_sandbox_a_command_removes_the_tree(project):
    nest(project.root, 1_200)
    async with project.agent(any_command(project, mode="off")) as agent:
        await agent.ok("cmd_run", argv=sh("rm -rf d"))
    assert os.listdir(project.root) == []


async def test_a_skill_with_a_deep_folder_loads(project):
    project.write({".claude/skills/deep/SKILL.md": "---\nname: deep\ndescription: d\n---\nDo it."})
    nest(project.root / ".claude/skills/deep", 1_200, files=[])
    async with project.agent() as agent:
        assert "Do it." in await agent.ok("project_skill", name="deep")


async def test_pruning_measures_and_removes_deep_folders_and_follows_no_link(project):
    project.write({"kept/a.txt": "kept"})
    async with project.agent() as agent:
        await agent.ok("fs_list")
    (known,) = (state_folder() / "runs").iterdir()
    (stray := known.with_name("stray")).mkdir()
    (stray / "link").symlink_to(project.root / "kept")
    for folder in (known, stray):
        nest(folder, 1_200, "dd")
    nest(stray, 3, "beside")
    with closing(Ledger(state_folder())) as ledger:
        prune(ledger)
    assert list(known.parent.iterdir()) == [known]
    assert project.read("kept/a.txt") == "kept"
