"""make conformance: the scenarios of the official MCP suite that apply to a tools-only server."""

import os
import shutil
import subprocess
import sys

import anyio

from benchmarks.bench import FOLDER, isolate, run
from harness_bridge import Bridge
from harness_bridge.mcp import http

SHARED = ["tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"]
SUITES = {
    "0.1.16": ([], ["server-initialize", "ping", *SHARED]),
    "0.2.0-alpha.12": (["--spec-version", "2026-07-28"], ["http-header-validation", *SHARED]),
}


def find_node():
    """The suite needs Node 22. Where PATH has an older one, conda-forge's is fetched."""
    fetched = FOLDER / "node" / "bin" / "node"
    for node in (shutil.which("node"), shutil.which(fetched)):
        if node and int(run(node, "--version")[1:].split(b".")[0]) >= 22:
            return node
    if not shutil.which("micromamba"):
        sys.exit("The conformance suite needs Node 22 or later on PATH, or micromamba to fetch it.")
    run("micromamba", "create", "-y", "-p", FOLDER / "node", "-c", "conda-forge", "nodejs>=22")
    return fetched


def install(version):
    folder = FOLDER / f"conformance-{version}"
    program = folder / "node_modules" / ".bin" / "conformance"
    if not program.exists():
        package = f"@modelcontextprotocol/conformance@{version}"
        run("npm", "install", "--prefix", folder, "--ignore-scripts", "--no-package-lock", package)
    return program


def supply_the_token():
    """The suite cannot send a token, so it is added to each request. All else is as shipped."""
    enter = http._AuthenticatedApp.__call__

    async def with_token(app, scope, receive, send):
        headers = [*scope["headers"], (b"authorization", f"Bearer {app.token}".encode())]
        await enter(app, scope | {"headers": headers}, receive, send)

    http._AuthenticatedApp.__call__ = with_token


async def failures(node, programs, root):
    failed = 0
    async with Bridge(root, policy="coding") as bridge, bridge.serve() as endpoint:
        for version, (flags, scenarios) in SUITES.items():
            for scenario in scenarios:
                argv = [node, programs[version], "server", "--url", endpoint.url, *flags]
                done = await anyio.run_process(
                    [*argv, "--scenario", scenario], cwd=root, check=False, stderr=subprocess.STDOUT
                )
                report = done.stdout.decode()
                tally = [line for line in report.splitlines() if line.startswith("Passed:")]
                passed = done.returncode == 0 and tally and not tally[0].startswith("Passed: 0/")
                print(f"{version:16}{scenario:30}{tally[0] if passed else os.linesep + report}")
                failed += not passed
    return failed


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    node, programs = find_node(), {version: install(version) for version in SUITES}
    (root := isolate() / "project").mkdir()
    supply_the_token()
    sys.exit(anyio.run(failures, node, programs, root))
