"""Asks an installed `cursor-agent` about itself, with no inference."""

import re

from harness_manifests.adapter import Findings
from harness_manifests.program import Program


def without_colours(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


async def _auth(program: Program) -> Findings:
    if program.environment.get("CURSOR_API_KEY"):  # which `status` does not see
        return {"auth": "signed_in"}
    output = await program("status")
    said = without_colours(output.stdout + output.stderr).lower()
    if "not logged in" in said:
        return {"auth": "signed_out"}
    return {"auth": "signed_in"} if "logged in" in said else {}


async def _models(program: Program) -> Findings:
    listing = without_colours((await program("models")).stdout)
    return {"models": re.findall(r"(?m)^\s*(\S+) - \S", listing)}


PROBES = (_auth, _models)
