"""The rows of `make bench` that need the real harness programs."""

import subprocess
from contextlib import ExitStack
from dataclasses import replace

import anyio

from benchmarks.bench import medians, run
from benchmarks.client import bridge
from benchmarks.report import row
from harness_bridge import Bridge
from harness_bridge.harnesses.following import plan_headless
from harness_bridge.harnesses.installed import empty_folder, locate
from harness_bridge.testing import Call, Say, ScriptedModel
from harness_manifests import adapter, manifests
from harness_manifests.launching import TOKEN_VARIABLE, Launch
from tests.support import harnesses
from tests.support.project import HARNESS, Project

ONE_CALL = [Call("fs_read", {"path": "a.txt"}), Say("Done.")]


def harness_rows(scratch, trees):
    project = Project(scratch / "turns")
    project.write({"a.txt": "x\n"})
    for harness in harnesses.REAL:
        harnesses.install(harness)
    run(HARNESS, "verify", cwd=project.root)
    with ScriptedModel() as model:
        for harness in harnesses.REAL:
            harnesses.sign_in(harness, model)
        probes = [
            lambda harness=harness, probe=probe: anyio.run(_probe, harness, probe, project.root)
            for harness in harnesses.REAL
            for probe in adapter(harness).probes
        ]
        whole, *each = medians(5, lambda: run(HARNESS, "discover", cwd=project.root), *probes)
        row("harness discover", whole, 1.2, max(each), "its slowest probe")
        for harness in harnesses.REAL:
            _turn_row(harness, project, model)


async def _probe(harness, probe, root):
    with empty_folder() as cwd:
        await probe(await locate(manifests()[harness], root, cwd))


def _turn_row(harness, project, model):
    def launched():
        model.extend(ONE_CALL)
        run(HARNESS, "run", harness, "Read.", "--policy", "read-only", "--json", cwd=project.root)

    with ExitStack() as stack:
        portal = stack.enter_context(anyio.from_thread.start_blocking_portal())
        served = stack.enter_context(
            portal.wrap_async_context_manager(Bridge(project.root, policy="read-only"))
        )
        endpoint = stack.enter_context(portal.wrap_async_context_manager(served.serve()))
        argv, options = portal.call(_bare_launch, harness, project.root, endpoint)

        def alone():
            model.extend(ONE_CALL)
            subprocess.run(argv, **options, capture_output=True, check=True)
            assert "1\tx" in model.requests[-1].results[0]

        ours, theirs, start = medians(
            7, launched, alone, lambda: stack.enter_context(bridge(project.root))
        )
    row(f"harness run {harness}, one call", ours, 1, theirs + start, "alone + serve start")


async def _bare_launch(harness, root, endpoint):
    """The program with our recipe's options, to be started by hand against a waiting server."""
    private = root.with_name(f"alone-{harness}")
    (private / "cwd").mkdir(parents=True)
    program = await locate(manifests()[harness], root, private / "cwd")
    program = replace(program, environment={**program.environment, TOKEN_VARIABLE: endpoint.token})
    launch = Launch(
        prompt="Read.",
        briefing="",
        model=None,
        url=endpoint.url,
        private=private,
        cache=private,
        session=None,
    )
    plan = await plan_headless(launch, program)
    return [*program.command, *plan.arguments], {
        "cwd": program.cwd,
        "env": plan.env,
        "input": plan.stdin.encode(),
    }
