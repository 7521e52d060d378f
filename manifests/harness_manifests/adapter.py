"""What the code in a harness's folder provides."""

from collections.abc import Awaitable, Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Literal, Protocol, TypedDict, cast

from harness_manifests.attaching import AttachStep, AttachTarget, ServerCommand
from harness_manifests.launching import Launch, LaunchPlan
from harness_manifests.program import Program
from harness_manifests.trial import Trial

Auth = Literal["signed_in", "signed_out", "unknown"]


class Findings(TypedDict, total=False):
    auth: Auth
    models: Sequence[str]


class Adapter(Protocol):
    PROBES: Sequence[Callable[[Program], Awaitable[Findings]]]
    """Questions that cost no inference. They run side by side, and any may raise."""

    async def plan(self, launch: Launch, program: Program) -> LaunchPlan:
        """Write the harness's private configuration, and say how to start it."""

    def trial(self, model_url: str, traces: Path, secret: Path) -> Trial:
        """A home that invites every leak. Only a verifiable harness has one."""

    def attach(self, project: AttachTarget, server: ServerCommand) -> Sequence[AttachStep]:
        """What is still to be done for the harness to start `server` by itself."""

    def detach(self, project: AttachTarget) -> Sequence[AttachStep]: ...


def adapter(harness: str) -> Adapter:
    return cast(Adapter, import_module(f"{__package__}.{harness}"))
