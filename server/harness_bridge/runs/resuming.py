"""Takes up an earlier run where it worked, and under the policy that it had."""

from dataclasses import replace
from pathlib import Path

from harness_bridge.base.locations import ROOT_FLAG
from harness_bridge.errors import BridgeError
from harness_bridge.ledger.runs import RunRecord, only_run
from harness_bridge.ledger.state import RunState
from harness_bridge.project import Project, policy_for
from harness_bridge.runs.setup import RunSetup
from harness_tools.workspace.paths import Workspace


def load_resumed(
    setup: RunSetup, run: str, harness: str, chosen: str | Path | None
) -> tuple[RunRecord, RunState, Project]:
    """The run whose id begins with `run`, its state, and the project in which it goes on."""
    ledger, policy = setup.project.ledger, setup.project.policy
    root, found = setup.project.workspace.root, ledger.runs.beginning_with(run)
    # Only who has a run's whole id learns that it is somewhere else.
    for record in (record for record in found if record.id == run):
        if record.scope != setup.scope:
            raise BridgeError(
                f"Run {run} belongs to another scope. Start a new run.", code="not_found"
            )
        if root not in (record.root, record.checkout):
            raise BridgeError(
                f"Run {run} belongs to {record.checkout}. Name that with root=.",
                code="not_found",
            )._with_flags(ROOT_FLAG)
    ours = [r for r in found if r.scope == setup.scope and root in (r.root, r.checkout)]
    record = only_run(run, ours)
    state = ledger.runs.state(record.id)
    if record.judge_of:
        raise BridgeError(
            f"Run {run} only judged. To go on, resume {record.judge_of}.", code="not_resumable"
        )
    if record.harness != harness:
        its = record.harness or "`harness serve`"
        raise BridgeError(
            f"Run {run} was made with {its}, so {harness} cannot resume it.", code="not_resumable"
        )
    if not record.root.is_dir():
        raise BridgeError(
            f"{record.root}, where run {run} worked, is gone. Start a new run.",
            code="not_resumable",
        )
    if chosen is None:
        fallback, config = setup.project.fallback, setup.project.environment.config_folder
        policy = policy_for(record.checkout, state.terms.policy, ledger, fallback, config)
    return record, state, replace(setup.project, workspace=Workspace(record.root), policy=policy)
