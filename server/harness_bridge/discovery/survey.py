"""Probes every harness side by side."""

import logging
import os
import re
import tempfile
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import anyio

from harness_bridge.discovery.installed import InstalledProgram, locate, user_environment
from harness_manifests import Manifest, adapter, manifests
from harness_manifests.adapter import Auth

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Harness:
    id: str
    name: str
    installed: bool
    version: str | None = None
    command: str | None = None
    auth: Auth = "unknown"
    models: Sequence[str] = ()
    isolation: Literal["verified", "failed", "unchecked", "monitored"]
    actions: Mapping[str, str | Sequence[str]]
    """How to install, sign in and update: a link or an argv, which we never run."""


async def discover(root: str | os.PathLike[str] = ".") -> list[Harness]:
    """Report on each known harness. No program inside `root` is run."""
    found: dict[str, Harness] = {}

    async def survey(manifest: Manifest) -> None:
        found[manifest.id] = await _survey(manifest, Path(root).resolve(), Path(empty))

    with tempfile.TemporaryDirectory() as empty:
        async with anyio.create_task_group() as tasks:
            for manifest in manifests().values():
                tasks.start_soon(survey, manifest)
    return [found[harness] for harness in manifests()]


async def _survey(manifest: Manifest, root: Path, empty: Path) -> Harness:
    learnt: dict[str, Any] = {}

    async def learn(key: str, probe: Awaitable[object]) -> None:
        try:
            learnt[key] = await probe
        except Exception:
            logger.debug("The %s probe of %s failed", key, manifest.name, exc_info=True)

    if command := locate(manifest, root):
        program = InstalledProgram(command, empty, user_environment(root))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(learn, "version", _version(manifest, program))
            tasks.start_soon(learn, "auth", adapter(manifest.id).auth(program))
            tasks.start_soon(learn, "models", adapter(manifest.id).models(program))
    return Harness(
        id=manifest.id,
        name=manifest.name,
        installed=command is not None,
        command=command,
        isolation="monitored" if manifest.isolation == "monitored" else "unchecked",
        actions=manifest.actions,
        **learnt,
    )


async def _version(manifest: Manifest, program: InstalledProgram) -> str | None:
    match = re.search(manifest.version_pattern, (await program("--version")).stdout)
    return match[1] if match else None
