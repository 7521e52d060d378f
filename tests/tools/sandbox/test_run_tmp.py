"""The `/tmp` that a run's commands share."""

import tempfile
from pathlib import Path

from harness_bridge.base.locations import state_folder
from tests.support.commands import any_command, needs_sandbox, sh
from tests.support.project import Project

pytestmark = needs_sandbox


async def test_it_lasts_for_the_run_and_no_longer(project):
    making = "cd /tmp; echo 'echo kept' > made-up; mkdir -p a/b; chmod 555 a made-up"
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=sh(making))
        assert await agent.ok("cmd_run", argv=["/tmp/made-up"]) == "Exit code 0.\nkept"
        assert not Path("/tmp/made-up").exists()
        async with project.agent(any_command(project)) as other:
            await other.fails("failed", "cmd_run", argv=["cat", "/tmp/made-up"])
    assert list(state_folder().glob("runs/*/tmp")) == []


async def test_the_runs_own_program_goes_before_the_machines(project):
    with tempfile.NamedTemporaryFile(dir="/tmp") as theirs:
        async with project.agent(any_command(project)) as agent:
            await agent.ok("cmd_run", argv=sh(f"echo 'echo ours' > {theirs.name}; chmod 0 /tmp"))
            await agent.fails("not_found", "cmd_run", argv=[theirs.name])
            await agent.ok("cmd_run", argv=["chmod", "+x", theirs.name])
            assert await agent.ok("cmd_run", argv=[theirs.name]) == "Exit code 0.\nours"


async def test_no_command_can_move_the_place_where_the_root_is_mounted():
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        for project in (Project(Path(top, "a/root")), Project(Path(top))):
            policy = any_command(Project(Path.home() / "elsewhere"))
            async with project.agent(policy) as agent:
                await agent.ok("cmd_run", argv=["sleep", "600"], background=True)
                text = await agent.fails("failed", "cmd_run", argv=["mv", top, "/tmp/moved"])
                assert "busy" in text
                await agent.ok("cmd_run", argv=sh("echo 1 > /tmp/x; touch made"))
                assert await agent.ok("cmd_run", argv=["cat", "/tmp/x"]) == "Exit code 0.\n1"
            assert (project.root / "made").exists()


async def test_a_link_where_a_mount_point_is_needed_is_not_followed(project):
    with tempfile.TemporaryDirectory(dir="/tmp") as tools:
        program = Path(tools, "bin/tool")
        program.parent.mkdir()
        program.write_text("#!/bin/sh\necho ran")
        program.chmod(0o755)
        async with project.agent(any_command(project)) as agent:
            await agent.ok("cmd_run", argv=["ln", "-s", str(project.root), tools])
            assert await agent.ok("cmd_run", argv=[str(program)]) == "Exit code 0.\nran"
    assert project.tree() == {}
