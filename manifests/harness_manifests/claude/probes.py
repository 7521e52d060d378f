"""Asks an installed Claude Code about itself, with no inference."""

import json

from harness_manifests.claude.headless import HEADLESS_OPTIONS
from harness_manifests.claude.isolation import ISOLATING_ENV, ISOLATING_OPTIONS
from harness_manifests.contract import ProbeResult
from harness_manifests.program import Program


async def _auth(program: Program) -> ProbeResult:
    output = await program("auth", "status", env={**program.environment, **ISOLATING_ENV})
    return {"auth": "signed_in" if json.loads(output.stdout)["loggedIn"] else "signed_out"}


async def _models(program: Program) -> ProbeResult:
    # No command lists the models, but the reply to the control protocol's greeting does.
    greeting = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
    env = {**program.environment, **ISOLATING_ENV}
    options = (*HEADLESS_OPTIONS, "--tools", "", *ISOLATING_OPTIONS)
    output = await program(*options, env=env, stdin=json.dumps(greeting) + "\n")
    for line in output.stdout.splitlines():
        match json.loads(line):
            case {"response": {"response": {"models": list(listed)}}}:
                return {"models": [str(model["value"]) for model in listed]}
    return {}


PROBES = (_auth, _models)
