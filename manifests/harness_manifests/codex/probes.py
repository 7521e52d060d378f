"""Asks an installed Codex about itself, with no inference."""

import json

from harness_manifests.contract import ProbeResult
from harness_manifests.program import Program


async def _auth(program: Program) -> ProbeResult:
    if program.environment.get("CODEX_API_KEY"):  # which `login status` does not see
        return {"auth": "signed_in"}
    said = (await program("login", "status")).stderr
    if "Not logged in" in said:
        return {"auth": "signed_out"}
    return {"auth": "signed_in"} if "Logged in" in said or "API key configured" in said else {}


async def _models(program: Program) -> ProbeResult:
    catalog = json.loads((await program("debug", "models", "--bundled")).stdout)
    listed = [model for model in catalog["models"] if model["visibility"] == "list"]
    listed.sort(key=lambda model: model["priority"])
    return {"models": [str(model["slug"]) for model in listed]}


PROBES = (_auth, _models)
