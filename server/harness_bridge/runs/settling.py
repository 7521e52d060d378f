"""Finds the commands whose bridge was killed, and records what they changed."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from harness_bridge.errors import BridgeError
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.database import LedgerError
from harness_bridge.ledger.journal import CallJournal
from harness_bridge.ledger.runs import RunRecord
from harness_tools.errors import ToolError
from harness_tools.process.threads import finish_in_thread


async def settle_commands(ledger: Ledger, is_wanted: Callable[[RunRecord], bool]) -> None:
    """Record the dead commands of the wanted runs, or wait while another process does."""
    for folder, run in await anyio.to_thread.run_sync(_abandoned, ledger, is_wanted):
        try:
            with anyio.CancelScope(shield=True):
                await _settle(ledger, folder, run)
        except (ToolError, OSError, ValueError, LookupError) as error:
            raise LedgerError(
                f"A command of run {run.id} was cut short, and what it changed cannot be recorded: "
                f"{error}. Fix that, or delete {folder} to give up undoing it."
            ) from None


def _abandoned(
    ledger: Ledger, is_wanted: Callable[[RunRecord], bool]
) -> list[tuple[Path, RunRecord]]:
    """Each checkpoint whose turn is over, with its run as of that turn."""
    found = []
    for folder in sorted(ledger.checkpoints.glob("[!.]*-*-*")):
        run_id, turn, _ = folder.name.split("-", 2)
        for run in filter(is_wanted, ledger.runs.beginning_with(run_id)):
            is_over = run.status != "running" or _is_left_behind(ledger, run, int(turn))
            if is_over and run.root.is_dir() and Path(os.path.realpath(run.root)) == run.root:
                found.append((folder, replace(run, turn=int(turn))))
    return found


def _is_left_behind(ledger: Ledger, run: RunRecord, turn: int) -> bool:
    """Whether a running run has moved on from the process that had this turn."""
    return run.turn > turn and ledger.runs.state(run.id).open_since != turn


async def _settle(ledger: Ledger, folder: Path, run: RunRecord) -> None:
    # Imported here: listing runs seldom gets this far, and should not wait for the tools to load.
    from harness_bridge.project import policy_for
    from harness_policy import load_policy
    from harness_tools.commands.tracking.checkpoint import Checkpoint
    from harness_tools.commands.tracking.settling import settle
    from harness_tools.sandbox import Sandbox
    from harness_tools.workspace.paths import Workspace

    def sandbox() -> Sandbox:
        """Nothing runs in it. It lists the workspace, and knows which files are secret."""
        with suppress(BridgeError):
            chosen = run.policy if os.path.isabs(run.policy) else None
            return Sandbox(run.root, policy_for(run.checkout, chosen, ledger), "none", folder, ())
        return Sandbox(run.root, load_policy(folder, "coding"), "none", folder, ())

    def journal_of(call: int) -> CallJournal:
        """In an interface, one checkpoint serves the calls of many turns."""
        return CallJournal(ledger.changes, replace(run, turn=turns.get(call, run.turn)), call)

    turns = {call.number: call.turn for call in await finish_in_thread(ledger.calls.of_run, run.id)}
    if checkpoint := await finish_in_thread(Checkpoint.take_over, folder):
        is_settled = False
        try:
            await settle(
                checkpoint, Workspace(run.root), await finish_in_thread(sandbox), journal_of
            )
            is_settled = True
        finally:
            await finish_in_thread(partial(checkpoint.close, keep=not is_settled))
