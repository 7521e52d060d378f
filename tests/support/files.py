"""Shorthand for the tests of the file tools."""

from contextlib import asynccontextmanager

from mcp import Client

from harness_bridge import Bridge
from harness_bridge.mcp.server import BridgeServer
from harness_bridge.runs.served import served_run
from tests.support.project import Agent


@asynccontextmanager
async def quick_agent(root):
    """Like `Project.agent`, but without HTTP in between, for tests that make hundreds of calls."""
    async with (
        Bridge(root, policy="coding") as bridge,
        served_run(bridge._setup, 45, lambda event: None) as (_, gate),
        Client(BridgeServer(gate)) as client,
    ):
        yield Agent(client)


async def read_all(agent, *paths):
    for path in paths:
        await agent.ok("fs_read", path=path)


def edits(path, old, new, **more):
    return [{"path": path, "old": old, "new": new, **more}]


def v4a(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def content(project, name):
    return (project.root / name).read_bytes()
