"""Takes up an earlier run where it worked, and under the policy that it had."""

from pathlib import Path
from typing import Any

from harness_bridge.errors import BridgeError
from harness_bridge.project import Project, policy_for
from harness_bridge.runs.setup import RunSetup
from harness_tools.workspace.paths import Workspace


def resumed(
    setup: RunSetup, run: str, harness: str, chosen: str | Path | None
) -> tuple[dict[str, Any], Project]:
    """What the run remembers, and where and under which policy it goes on."""
    ledger, policy, root = (
        setup.project.ledger,
        setup.project.policy,
        setup.project.workspace.root,
    )
    record = ledger.runs.get(run)
    if record.scope != setup.scope:
        raise BridgeError(f"Run {run} belongs to another scope. Start a new run.")
    if root not in (record.root, record.checkout):
        raise BridgeError(f"Run {run} belongs to {record.checkout}. Name that with --root.")
    if record.harness != harness:
        its = record.harness or "`harness serve`"
        raise BridgeError(f"Run {run} was made with {its}, so {harness} cannot resume it.")
    if "session" not in record.memory:
        raise BridgeError(f"Run {run} has no finished turn to go on from. Start a new run.")
    if not record.root.is_dir():
        raise BridgeError(f"{record.root}, where run {run} worked, is gone. Start a new run.")
    if chosen is None:
        policy = policy_for(record.checkout, record.memory["policy"], ledger)
    return record.memory, Project(Workspace(record.root), policy, ledger)
