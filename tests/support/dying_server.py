"""Run as a script: a bridge that applies a patch, and is killed at its Nth step on disk.

Each number on standard input forks one such bridge, so that the imports are paid for once.
"""

import os
import signal
import sys
from itertools import count
from pathlib import Path

import anyio

from tests.support.files import quick_agent

STEPS = ("fsync", "replace", "link", "unlink", "mkdir", "rmdir", "fchmod")


def die_at(step):
    steps = count()

    def counted(function):
        def call(*arguments, **options):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **options)

        return call

    for name in STEPS:
        setattr(os, name, counted(getattr(os, name)))


async def apply(root, patch, step):
    async with quick_agent(root) as agent:
        for path in root.iterdir():
            await agent.ok("fs_read", path=path.name)
        die_at(step)
        await agent.ok("fs_patch", patch=patch)
        os._exit(0)


async def warm_up(root):
    async with quick_agent(root) as agent:
        await agent.tool_names()


if __name__ == "__main__":
    root = Path(sys.argv[1])
    anyio.run(warm_up, root)
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            anyio.run(apply, root, sys.argv[2], int(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
