"""Asks an installed OpenCode about itself. It is slow to start, so there is one question."""

import re

from anyio import to_thread

from harness_manifests.contract import Auth, ProbeResult
from harness_manifests.opencode.isolation import isolated_environment
from harness_manifests.opencode.user_config import carried_config
from harness_manifests.program import Program, user_folder
from harness_manifests.user_files import read_config

_NEEDS_NO_LOGIN = "opencode"


async def _models_and_auth(program: Program) -> ProbeResult:
    config = await to_thread.run_sync(carried_config, program.environment)
    env = await to_thread.run_sync(isolated_environment, program, config)
    output = await program("models", "--pure", env=env)
    models = re.findall(r"(?m)^[\w.-]+/\S+$", output.stdout)
    if output.code != 0 or not models:
        return {}
    # It lists a provider's models once it has that provider's key, or its configuration.
    listed = {model.partition("/")[0] for model in models} - {_NEEDS_NO_LOGIN}
    configured = config.get("provider", {})
    auth: Auth = "unknown" if listed else "signed_out"
    if (
        listed - set(configured)
        or any(provider.get("options", {}).get("apiKey") for provider in configured.values())
        or program.environment.get("OPENCODE_API_KEY")
        or await _has_stored_login(program)
    ):
        auth = "signed_in"
    return {"auth": auth, "models": models}


async def _has_stored_login(program: Program) -> bool:
    data = user_folder(program.environment, "XDG_DATA_HOME", ".local/share")
    logins = await to_thread.run_sync(read_config, data / "opencode" / "auth.json")
    return bool(logins)


PROBES = (_models_and_auth,)
