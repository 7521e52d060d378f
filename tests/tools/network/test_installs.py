"""Real package managers install from a mock registry, in the sandbox, after one approval."""

import os
import subprocess
import sys

import pytest

from tests.support import harnesses
from tests.support.approvals import Approver
from tests.support.commands import needs_sandbox
from tests.support.hosts import web_server
from tests.support.isolation import PUBLIC
from tests.support.registry import npm_registry, python_index

pytestmark = needs_sandbox

POLICY = """
extends = "coding"
[[allow]]
commands = ["pip ...", "uv ...", "npm ...", "pnpm ..."]
[sandbox]
mode = "required"
"""


@pytest.fixture
def registry():
    with web_server(PUBLIC) as server:
        server.files = python_index() | npm_registry(server.url)
        yield server


async def install(project, argv):
    approver = Approver()
    async with project.agent(project.policy(POLICY), approver=approver, call_budget=100) as agent:
        assert (await agent.ok("cmd_run", argv=argv)).startswith("Exit code 0.")
    (request,) = approver.requests
    assert request.summary.startswith(f"`{argv[0]} {argv[1]} ")
    assert request.summary.endswith(f"` wants to reach {PUBLIC}")


@pytest.mark.parametrize("manager", ["pip", "uv"])
async def test_python(project, registry, manager):
    project.write({"pyproject.toml": '[project]\nname = "app"\nversion = "1"\n'})
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True
    )
    index = f"{registry.url}/simple"
    pip = ["pip", "--python", ".venv", "install", "madeup", "-i", index, "--trusted-host", PUBLIC]
    await install(
        project, pip if manager == "pip" else ["uv", "add", "madeup", "--default-index", index]
    )
    using = [project.root / ".venv/bin/python", "-c", "import madeup; print(madeup.WORD)"]
    assert subprocess.check_output(using, text=True) == "installed\n"


@pytest.mark.parametrize("manager", ["npm", "pnpm"])
async def test_node(project, registry, manager, monkeypatch):
    if manager == "pnpm":
        # A link to its script alone would not bring its package along from a checkout in /tmp.
        folder = harnesses.from_npm(".bin/pnpm").parent.resolve()
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")
    project.write({"package.json": "{}"})
    await install(project, [manager, "add", "madeup", "--registry", registry.url])
    using = ["node", "-p", "require('madeup')"]
    assert subprocess.check_output(using, cwd=project.root, text=True) == "installed\n"
