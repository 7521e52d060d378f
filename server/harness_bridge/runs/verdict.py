"""What has to be true for a turn to count as finished. The model's own word is not enough."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from harness_bridge.base.arguments import expect
from harness_bridge.errors import BridgeError
from harness_bridge.gate import Caller, Gate
from harness_bridge.gate.policy_checker import PolicyChecker
from harness_bridge.project import Project
from harness_bridge.runs.launch import TurnError
from harness_bridge.toolset.builtin import checks_of_run
from harness_policy import Facts
from harness_policy.patterns import PathPatterns
from harness_tools.errors import ToolError
from harness_tools.workspace.paths import Workspace

_CHECK_BUDGET_S = 3600


@dataclass(frozen=True, kw_only=True)
class Require:
    """A turn that misses any of these fails. Nothing is retried."""

    checks: bool = False
    """The project's checks, as detected before the model started, pass after the turn."""
    change: bool = False
    """The turn changed some file."""
    paths: Sequence[str] = ()
    """For each of these patterns, written as in a policy, the turn changed a matching file."""
    content: Mapping[str, str] = field(default_factory=dict)
    """After the turn, each of these files holds its text."""
    calls_before_write: Sequence[str] = ()
    """Tools that must succeed, in this order, before any write, delete, command or commit."""

    def __post_init__(self) -> None:
        for name in ("paths", "calls_before_write"):
            if isinstance(value := getattr(self, name), str):
                raise BridgeError(f"Require.{name} takes a list. Write [{value!r}].")
            expect(f"Require.{name}", value, Iterable, "a list")
            # A copy: a generator would be used up, and then require nothing.
            object.__setattr__(self, name, tuple(value))
            for entry in getattr(self, name):
                expect(f"An entry of Require.{name}", entry, str, "a string")
        for name in ("checks", "change"):
            expect(f"Require.{name}", getattr(self, name), bool, "True or False")
        expect("Require.content", self.content, Mapping, "a dict from path to text")
        object.__setattr__(self, "content", dict(self.content))
        if not all(isinstance(part, str) for pair in self.content.items() for part in pair):
            raise BridgeError("Require.content must have strings for its paths and its texts.")
        try:
            PathPatterns(self.paths, anchored=True, generous=False)
        except ValueError as error:
            raise BridgeError(f"Require.paths: {error}.") from None


def ensure_checks(project: Project, memory: dict[str, Any]) -> None:
    """Refuse, before any model is paid, a verdict that could never be reached."""
    found = [(check.cwd, check.argv) for check in checks_of_run(project, dict(memory))]
    if not found:
        raise BridgeError(
            "No check was detected in this project. Add a test script or a `make test`, "
            "or go without (--no-check)."
        )
    if not PolicyChecker(project.policy, Facts(date.today(), True, found), list).runnable_checks():
        raise BridgeError(
            f"The policy denies every check, such as `{shlex.join(found[0][1])}`. "
            "Set defaults.check, or go without (--no-check)."
        )


def check_completion(require: Require, workspace: Workspace, changed: Collection[str]) -> None:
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
