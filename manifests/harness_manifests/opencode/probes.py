"""Asks an installed OpenCode about itself. It is slow to start, so there is one question."""

import re

from harness_manifests.adapter import Auth, Findings
from harness_manifests.opencode.carried import carried_config
from harness_manifests.opencode.recipe import isolated_environment
from harness_manifests.program import Program, user_folder
from harness_manifests.user_files import read_config

_NEEDS_NO_LOGIN = "opencode"


async def _models_and_auth(program: Program) -> Findings:
    config = carried_config(program.environment)
    output = await program("models", "--pure", env=isolated_environment(program, config))
    models = re.findall(r"(?m)^[\w.-]+/\S+$", output.stdout)
    if output.code != 0 or not models:
        return {}
    # It lists a provider's models once it has that provider's key, or its configuration.
    listed = {model.partition("/")[0] for model in models} - {_NEEDS_NO_LOGIN}
    configured = config.get("provider", {})
    data = user_folder(program.environment, "XDG_DATA_HOME", ".local/share")
    auth: Auth = "unknown" if listed else "signed_out"
    if (
        listed - set(configured)
        or any(provider.get("options", {}).get("apiKey") for provider in configured.values())
        or program.environment.get("OPENCODE_API_KEY")
        or read_config(data / "opencode" / "auth.json")
    ):
        auth = "signed_in"
    return {"auth": auth, "models": models}


PROBES = (_models_and_auth,)
