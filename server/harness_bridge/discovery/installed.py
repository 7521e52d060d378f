"""Finds a harness's program, and runs it for short questions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio

from harness_bridge.errors import BridgeError
from harness_manifests import Manifest, manifests
from harness_manifests.adapter import Output
from harness_tools.process import find_program, folders_outside, run_program

_DEADLINE_S = 20


def manifest_of(harness: str) -> Manifest:
    if harness not in manifests():
        raise BridgeError(f"There is no harness {harness!r}. Use one of: {', '.join(manifests())}.")
    return manifests()[harness]


def locate(manifest: Manifest, root: Path) -> str | None:
    return next(filter(None, (find_program(name, root) for name in manifest.programs)), None)


def user_environment(root: Path) -> dict[str, str]:
    """Our own environment, which may hold the login, without what leads into the workspace."""
    env = {name: value for name, value in os.environ.items() if name not in ("PWD", "OLDPWD")}
    return env | {"PATH": os.pathsep.join(folders_outside(root, env.get("PATH", os.defpath)))}


@dataclass(frozen=True)
class InstalledProgram:
    path: str
    cwd: Path
    environment: Mapping[str, str]

    async def __call__(
        self, *arguments: str, env: Mapping[str, str] | None = None, stdin: str | None = None
    ) -> Output:
        with anyio.fail_after(_DEADLINE_S):
            done = await run_program(
                [self.path, *arguments],
                cwd=self.cwd,
                env={**self.environment, **(env or {})},
                stdin=None if stdin is None else stdin.encode(),
            )
        return Output(
            done.code, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        )
