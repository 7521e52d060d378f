"""On whose behalf a bridge works."""

import json
from dataclasses import asdict, dataclass


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The tenant, project and user of a bridge, which are recorded with every call.

    Runs, requests and grants never cross from one scope to another.
    """

    tenant: str | None = None
    project: str | None = None
    principal: str | None = None


def scope_key(scope: Scope) -> str:
    """The JSON object under which the ledger keeps a scope."""
    return json.dumps({key: value for key, value in asdict(scope).items() if value is not None})


def scope_of(key: str) -> Scope:
    return Scope(**json.loads(key))
