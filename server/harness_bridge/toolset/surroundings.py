"""Sets up the network and the `/tmp` of a run's commands, and says what is missing."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from harness_bridge.events import Event, Notice, PortOpened
from harness_bridge.ledger.runs import RunRecord
from harness_bridge.project import Project
from harness_policy import Category, Facts, can_allow
from harness_tools.commands import Surroundings
from harness_tools.network.run_network import open_network
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.bubblewrap import Bubblewrap
from harness_tools.sandbox.run_tmp import RunTmp


@asynccontextmanager
async def open_surroundings(
    project: Project,
    run: RunRecord,
    sandbox: Sandbox,
    facts: Facts,
    emit: Callable[[Event], None] | None,
) -> AsyncIterator[tuple[Surroundings, list[str]]]:
    """The surroundings of a turn's commands, with the notices for its start."""
    policy, mechanism = project.policy, sandbox.mechanism

    def notify(text: str) -> None:
        if emit:
            emit(Notice(text=text))

    if not (mechanism and emit and can_allow(policy, Category.COMMAND, "cmd_run", facts)):
        notices = [] if mechanism else [f"There is {sandbox.description}."]
        yield Surroundings(sandbox, None, None, notify), notices
        return
    has_mounts = isinstance(mechanism, Bubblewrap)
    tmp = RunTmp(project.ledger.runs.tmp_folder(run.id)) if has_mounts else None
    async with open_network(
        mechanism,
        project.workspace.root,
        [entry for entry in policy.settings.sandbox.forward if isinstance(entry, int)],
        lambda port, url: emit(PortOpened(port=port, url=url)),
    ) as network:
        if not isinstance(network, str):
            yield Surroundings(sandbox, network, tmp, notify), [*sandbox.notices]
            return
        notice = (
            f"Commands have no shared network, because {network}. So they reach no other host, "
            "and on Linux neither each other's servers nor the ports in sandbox.forward, unless "
            "a rule says network = true."
        )
        yield Surroundings(sandbox, None, tmp, notify), [notice, *sandbox.notices]
