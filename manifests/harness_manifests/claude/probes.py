"""Asks an installed Claude Code about itself, with no inference."""

import json

from harness_manifests.adapter import Auth, Program
from harness_manifests.claude.recipe import ISOLATED_STREAM, ISOLATING_ENV


async def auth(program: Program) -> Auth:
    status = json.loads((await program("auth", "status", env=ISOLATING_ENV)).stdout)
    return "signed_in" if status["loggedIn"] else "signed_out"


async def models(program: Program) -> list[str]:
    # No command lists the models, but the reply to the control protocol's greeting does.
    greeting = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
    output = await program(*ISOLATED_STREAM, env=ISOLATING_ENV, stdin=json.dumps(greeting) + "\n")
    for line in output.stdout.splitlines():
        match json.loads(line):
            case {"response": {"response": {"models": list(listed)}}}:
                return [model["value"] for model in listed]
    return []
