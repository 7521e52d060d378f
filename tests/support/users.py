"""A bridge that runs as a user who is not root, whoever runs the tests."""

import os
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from tests.support.project import HARNESS, Agent

ROOT = os.geteuid() == 0


@asynccontextmanager
async def unprivileged_agent(project, policy="coding"):
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if ROOT else []
    command, *arguments = [*as_user, HARNESS, "serve", "--policy", policy]
    server = StdioServerParameters(
        command=command, args=arguments, cwd=project.root, env=dict(os.environ)
    )
    async with Client(server) as client:
        yield Agent(client)
