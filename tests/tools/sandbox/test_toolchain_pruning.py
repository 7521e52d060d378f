"""What commands have left in caches goes when it is no longer used."""

import gc
import os
import shutil
import time
from contextlib import closing

import pytest

from harness_bridge.base.locations import state_folder
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.pruning import prune
from harness_tools.workspace.removal import remove_tree
from tests.support.attempts import put
from tests.support.commands import any_command, job_of, needs_sandbox, sh
from tests.support.harnesses import write_home
from tests.support.toolchains import output, sandbox_of

pytestmark = needs_sandbox

FILL = 'mkdir -p "$npm_config_cache"; echo ours | tee ~/.cache/b "$npm_config_cache/b"'
READ = 'cat ~/.cache/b "$npm_config_cache/b"'


@pytest.fixture(autouse=True)
def _users_files():
    write_home({".cache/a": "", ".npmrc": "audit=false"})


def age(days):
    then = time.time() - days * 24 * 3600
    for path in state_folder().glob("sandbox/*"):
        os.utime(path, (then, then))


def left_by_pruning():
    gc.collect()  # a sandbox holds its cache until it is gone
    with closing(Ledger(state_folder())) as ledger:
        prune(ledger)
    return set(os.listdir(state_folder() / "sandbox")) - {"blank"}


async def test_caches_go_30_days_after_the_last_command(project):
    await output(await sandbox_of(project), project, FILL)
    age(31)
    await output(await sandbox_of(project), project, "true")
    left_by_pruning()
    age(29)
    left_by_pruning()
    assert await output(await sandbox_of(project), project, READ) == "ours\nours\n"
    age(31)
    await sandbox_of(project)  # a run without commands
    assert left_by_pruning() == set()


async def test_caches_go_with_their_root(project):
    await output(await sandbox_of(project), project, FILL)
    shutil.rmtree(project.root)
    assert left_by_pruning() == set()


async def test_nothing_goes_while_a_command_runs(project):
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=sh(FILL))
        job = job_of(await agent.ok("cmd_run", argv=["sleep", "60"], background=True))
        age(31)
        left_by_pruning()
        await agent.ok("cmd_stop", id=job)
        assert await agent.ok("cmd_run", argv=sh(READ)) == "Exit code 0.\nours\nours"


async def test_commands_go_on_after_the_user_has_deleted_it_all(project):
    sandbox = await sandbox_of(project)
    await output(sandbox, project, FILL)
    remove_tree(state_folder() / "sandbox")
    assert await output(sandbox, project, f"{READ}; {FILL}") == "ours\n"
    age(31)
    left_by_pruning()
    assert await output(sandbox, project, READ) == "ours\nours\n"


def test_a_cache_with_no_record_of_its_use_gets_30_days():
    put(state_folder(), "sandbox/0123456789abcdef/a")
    age(31)
    assert "0123456789abcdef" in left_by_pruning()
    age(31)
    assert left_by_pruning() == set()
