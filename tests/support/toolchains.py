"""A sandbox to run scripts in, and stand-ins for the bubblewraps of other machines."""

import shutil

from harness_bridge.base.locations import state_folder
from harness_policy import load_policy
from harness_tools.sandbox import open_sandbox
from tests.support.commands import any_command, sh
from tests.support.harnesses import install_script

_BWRAP = shutil.which("bwrap")
OLD, REFUSED = "Unknown option --overlay-src", "Can't make overlay mount: Operation not permitted"


async def sandbox_of(project, more="", **options):
    state_folder().mkdir(parents=True, exist_ok=True)
    policy = load_policy(project.root, str(any_command(project, more, **options)))
    return await open_sandbox(project.root, policy, state_folder())


async def output(sandbox, project, script, **options):
    done = await sandbox.run(sh(script), cwd=project.root, **options)
    assert done.code == 0, done
    return done.stdout.decode()


def fail_overlays(message):
    """Put a bubblewrap on PATH that answers a request for an overlay with this."""
    refusal = f'case "$*" in *--overlay-src*) echo "bwrap: {message}" >&2; exit 1; esac'
    install_script("bwrap", f'#!/bin/sh\n{refusal}\nexec {_BWRAP} "$@"\n')
