"""What has to be true for a turn to count as finished. The model's own word is not enough."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date

from harness_bridge.base.require import Require
from harness_bridge.errors import BridgeError
from harness_bridge.gate import Caller, Gate
from harness_bridge.gate.policy_checker import PolicyChecker
from harness_bridge.harnesses.following import TurnError
from harness_bridge.project import Project
from harness_policy import Facts
from harness_policy.patterns import PathPatterns
from harness_tools.errors import ToolError
from harness_tools.project.checks import Check, detect_checks
from harness_tools.workspace.paths import Workspace

_CHECK_BUDGET_S = 3600


def ensure_checks(project: Project, known: Sequence[Check] | None) -> tuple[Check, ...]:
    """The run's checks, detected unless `known`. Raises if none could pass, so no model is paid."""
    checks = tuple(detect_checks(project.workspace, project.policy) if known is None else known)
    found = [(check.cwd, check.argv) for check in checks]
    if not found:
        raise BridgeError(
            "No check was detected in this project. Add a test script or a `make test`, "
            "or go without checks=True.",
            code="no_checks",
            flags={"checks=True": "(--no-check)"},
        )
    if not PolicyChecker(project.policy, Facts(date.today(), True, found), list).runnable_checks():
        raise BridgeError(
            f"The policy denies every check, such as `{shlex.join(found[0][1])}`. "
            "Set defaults.check, or go without checks=True.",
            code="no_checks",
            flags={"checks=True": "(--no-check)"},
        )
    return checks


def check_completion(require: Require, workspace: Workspace, changed: Collection[str]) -> None:
    """Fail the turn if a required change or content is missing. It reads files."""
    if missed := list(_missed(require, workspace, changed)):
        raise TurnError("incomplete", " ".join(missed))


def _missed(require: Require, workspace: Workspace, changed: Collection[str]) -> Iterator[str]:
    if require.change and not changed:
        yield "No file was changed."
    for pattern in require.paths:
        if not any(map(PathPatterns([pattern], anchored=True, generous=False).match, changed)):
            yield f"Nothing that matches {pattern} was changed."
    for path, text in require.content.items():
        if not _holds(workspace, path, text):
            yield f"{path} does not hold {text!r}."


def _holds(workspace: Workspace, path: str, text: str) -> bool:
    try:
        entry = workspace.entry(workspace.resolve(path).path)
    except ToolError:
        return False
    lines = text.replace("\r\n", "\n").encode()
    return (
        entry is not None and entry.kind == "file" and lines in entry.data.replace(b"\r\n", b"\n")
    )


async def run_checks(gate: Gate) -> None:
    """Run each check that the policy does not deny, and fail the turn unless all pass."""
    caller = Caller(budget_s=_CHECK_BUDGET_S)
    if gate.checker.facts.sandboxed:
        # To require the checks is to agree to them, but not to the model's code running loose.
        caller = replace(caller, consent="--check")
    checks = gate.checker.runnable_checks()
    failed = [
        f"{shlex.join(check.argv)}{'' if check.cwd == '.' else f' in {check.cwd}'} ({result.error})"
        for check in checks
        if (result := await gate.check(check.argv, check.cwd, caller)).error
    ]
    if failed or not checks:
        raise TurnError("check_failed", f"Did not pass: {'; '.join(failed) or 'no check ran'}.")
