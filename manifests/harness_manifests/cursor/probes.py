"""Asks an installed `cursor-agent` about itself, with no inference."""

import re

from harness_manifests.contract import ProbeResult
from harness_manifests.program import Program, without_colours


async def _auth(program: Program) -> ProbeResult:
    if program.environment.get("CURSOR_API_KEY"):  # which `status` does not see
        return {"auth": "signed_in"}
    output = await program("status")
    said = without_colours(output.stdout + output.stderr).lower()
    if "not logged in" in said:
        return {"auth": "signed_out"}
    return {"auth": "signed_in"} if "logged in" in said else {}


async def _models(program: Program) -> ProbeResult:
    listing = without_colours((await program("models")).stdout)
    return {"models": re.findall(r"(?m)^\s*(\S+) - \S", listing)}


PROBES = (_auth, _models)
