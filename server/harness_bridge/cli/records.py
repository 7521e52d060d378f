"""What the commands that read the record share."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial, wraps
from typing import Literal, ParamSpec

import anyio
import click
from click.core import ParameterSource

from harness_bridge import RecordedRun, Records, Scope
from harness_bridge.errors import BridgeError, RefusalError

Options = ParamSpec("Options")

_PREFIX_FOR_ANY_ROOT = 4


def asynchronous(command: Callable[Options, Awaitable[None]]) -> Callable[Options, None]:
    """Let a click command be an async function."""

    @wraps(command)
    def run(*arguments: Options.args, **options: Options.kwargs) -> None:
        anyio.run(partial(command, *arguments, **options))

    return run


def records_for(run: str | None, root: str) -> Records:
    """Where to look for a run. A short beginning, such as a turn's number, stays in the root."""
    return Records(None if run is not None and len(run) >= _PREFIX_FOR_ANY_ROOT else root)


@asynccontextmanager
async def chosen_run(
    run: str | None, root: str, having: Literal["calls", "changes", "undo"] | None
) -> AsyncIterator[RecordedRun]:
    """The named run, or else the root's latest that has what is asked for.

    A named run may be of any root, unless --root is given too.
    """
    async with records_for(run, root) as records:
        found = await (records.latest(having) if run is None else records.get(run))
        if found is None:
            what = {None: "started", "undo": "an undo"}.get(having, having)
            raise RefusalError(
                f"No run in {os.path.realpath(os.path.expanduser(root))} has {what} yet. "
                "`harness runs --all` lists all runs."
            )
        _require_in_named_root(found, root)
        yield found


def _require_in_named_root(run: RecordedRun, root: str) -> None:
    source = click.get_current_context().get_parameter_source("root")
    named = os.path.realpath(os.path.expanduser(root))
    if source is ParameterSource.COMMANDLINE and named not in (str(run.root), str(run.checkout)):
        raise BridgeError(
            f"Run {run.id} belongs to {run.checkout}, and not to {named}. "
            "Name its own root, or leave out --root."
        )


async def latest_run(harness: str, root: str) -> str:
    """The run that `--continue` means: the one in which this harness last worked in this root."""
    # A host's runs for its tenants are not the person's own.
    async with Records(root, scope=Scope()) as records:
        runs = [run for run in await records.runs() if run.harness == harness and not run.judge_of]
    if not runs:
        raise BridgeError(
            f"{harness} has no run in {os.path.realpath(os.path.expanduser(root))} to continue. "
            "Leave out --continue, or see `harness runs --all`."
        )
    return max(runs, key=lambda run: run.finished or run.started).id
