"""Asks an installed Codex about itself, with no inference."""

import json

from harness_manifests.adapter import Auth, Program


async def auth(program: Program) -> Auth:
    output = await program("login", "status")
    if "Not logged in" in output.stderr:
        return "signed_out"
    return "signed_in" if output.code == 0 else "unknown"


async def models(program: Program) -> list[str]:
    catalog = json.loads((await program("debug", "models", "--bundled")).stdout)
    listed = [model for model in catalog["models"] if model["visibility"] == "list"]
    return [model["slug"] for model in sorted(listed, key=lambda model: model["priority"])]
