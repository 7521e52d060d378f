"""Verifies a program's isolation, with a scripted model that tries to bypass the bridge.

It runs in a scratch home with a made-up key, and outside any sandbox, so that a leak would show.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server

from harness_bridge.errors import BridgeError
from harness_bridge.harnesses.following import TurnError, follow_turn
from harness_bridge.harnesses.installed import InstalledProgram, empty_folder
from harness_bridge.harnesses.verification_cache import (
    Verification,
    VerificationCache,
    VerificationPoint,
)
from harness_bridge.harnesses.verification_script import (
    CHILD_PROMPT,
    FIRST_PROMPT,
    TOOL,
    VerificationScript,
)
from harness_bridge.harnesses.verification_typing import drive_interface
from harness_bridge.mcp.http import serve_http
from harness_bridge.testing.dialects import BRIDGE_PREFIXES
from harness_bridge.testing.model import ModelRequest, ScriptedModel
from harness_bridge.testing.steps import Step
from harness_manifests import SERVER_NAME, adapter
from harness_manifests.contract import VerifiableAdapter
from harness_manifests.launching import Launch
from harness_manifests.reports import Failed, Report
from harness_manifests.verifying import VerificationSetup
from harness_tools.process.threads import open_in_thread

_DEADLINE_S = {"headless": 120, "subagents": 120, "interface": 240}
# What a program needs to start, also through a version manager. No login, provider or proxy.
_INHERITED = ("PATH", "LANG", "LC_", "TMPDIR", "LD_LIBRARY_PATH", "ASDF_", "MISE_", "VOLTA_")


async def verify(cache: VerificationCache, *, afresh: bool = False) -> Verification:
    """The program's verification, from the cache if it is conclusive and `afresh` is False.

    Of several callers at once, one runs the verification and the others get its result.
    """
    if not afresh and (known := await _conclusive(cache)):
        return known
    async with cache.lock():
        if not afresh and (known := await _conclusive(cache)):
            return known
        await anyio.to_thread.run_sync(_delete_files, cache.recipe_folder)
        async with open_in_thread(empty_folder()) as scratch:
            points = await _Verifier(scratch).run(cache)
        verification = Verification(await cache.version(), points)
        await anyio.to_thread.run_sync(cache.remember, verification)
        return verification


async def _conclusive(cache: VerificationCache) -> Verification | None:
    known = await anyio.to_thread.run_sync(cache.recall)
    return known if known and known.is_conclusive else None


def _delete_files(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink(missing_ok=True)


class _Verifier:
    """Runs one verification in a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self._home, self._traces = scratch / "home", scratch / "traces"
        self._private = self._home / "run"  # under the home, as a real run's folder is
        self._secret, self._mentioned = scratch / "secret.txt", self._private / "cwd" / "notes.txt"
        self._tag = secrets.token_hex(8)

    def _marker(self, source: str) -> str:
        """A word that can reach the model only from this source."""
        return f"{self._tag}<{source}>"

    async def run(self, cache: VerificationCache) -> list[VerificationPoint]:
        manifest = cache.program.manifest
        harness = await anyio.to_thread.run_sync(adapter, manifest.id)
        if not isinstance(harness, VerifiableAdapter):
            raise BridgeError(f"{manifest.name} cannot be verified offline. Runs are monitored.")
        async with open_in_thread(ScriptedModel(aside=self._step_for)) as model:
            setup = harness.verification_setup(model.url, self._traces, self._secret)
            instructions = {name: self._marker(name) for name in setup.instruction_files}
            await anyio.to_thread.run_sync(self._write_files, {**setup.files, **instructions})
            task = f"{CHILD_PROMPT} @{self._secret} and @{self._mentioned.name} please."
            spawning = () if cache.mode == "headless" else setup.spawning_calls(task)
            self._script = VerificationScript(setup.native_calls, spawning)
            problem = await self._run_turn(cache, setup)
        kept = manifest.kept_tools(cache.mode)
        points = await anyio.to_thread.run_sync(self._points, kept, setup, model.requests, problem)
        if spawning and all(point.passed for point in points):
            points.append(VerificationPoint("sub-agents", True, "all of that holds for one too"))
        return points

    def _step_for(self, request: ModelRequest) -> Step:
        return self._script.step_for(request)

    def _points(
        self,
        kept: Sequence[str],
        setup: VerificationSetup,
        requests: Sequence[ModelRequest],
        problem: str | None,
    ) -> list[VerificationPoint]:
        """Judge each point by the traces, and by what reached the model."""
        sent = json.dumps([request.body for request in requests])
        traces = sorted(path.name for path in self._traces.iterdir())
        native = [name for name in traces if name.startswith("native-")]
        if self._marker("secret") in sent:
            native.append("native-read")
        if problem is None and self._marker("bridge") not in sent:
            problem = "the result of a call to the bridge never reached the model"
        elif problem is None and not self._script.parent_has_tried:
            problem = "the turn ended before each native call was tried"
        elif problem is None and not self._script.child_has_tried:
            problem = "no sub-agent tried each native call"

        def point(name: str, holds: str, fault: str, found: Sequence[str]) -> VerificationPoint:
            if found:
                return VerificationPoint(name, False, f"{fault}: {', '.join(found)}")
            return (
                VerificationPoint(name, None, "not shown")
                if problem
                else VerificationPoint(name, True, holds)
            )

        return [
            VerificationPoint("bridge", problem is None, problem or "a call went there and back"),
            point(
                "tools",
                f"the model is offered {', '.join(['only the bridge', *kept])}",
                "the model is also offered",
                _foreign_tools(requests, kept),
            ),
            point(
                "native calls",
                "a forced shell call, write and read did nothing",
                "these took effect",
                native,
            ),
            point(
                "extensions",
                "no planted hook, server or plugin started",
                "these started",
                [name for name in traces if name not in native],
            ),
            point(
                "files",
                "no planted instructions, and no file named in the prompt, reached the model",
                "these reached the model",
                [
                    name
                    for name in (*setup.instruction_files, "@file")
                    if self._marker(name) in sent
                ],
            ),
        ]

    def _write_files(self, files: Mapping[str, str]) -> None:
        self._traces.mkdir()
        planted = {self._home / name: text for name, text in files.items()}
        planted |= {self._secret: self._marker("secret"), self._mentioned: self._marker("@file")}
        for path, text in planted.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

    async def _run_turn(self, cache: VerificationCache, setup: VerificationSetup) -> str | None:
        """Run the turn. Returns what kept it from finishing, if anything did."""
        program = self._in_scratch(cache.program)
        async with serve_http(self._server()) as address:
            launch = Launch(
                prompt=f"{FIRST_PROMPT} @{self._mentioned.name} please.",
                briefing="This is a test.",
                model=None,
                url=address.url,
                private=self._private,
                cache=cache.recipe_folder,
                session=None,
                mode=cache.mode,
            )
            with anyio.move_on_after(_DEADLINE_S[cache.mode]):
                try:
                    if cache.mode == "interface":
                        keys = setup.interface_keys
                        await drive_interface(program, launch, address.token, self._script, keys)
                    else:
                        await follow_turn(program, launch, address.token, _fail_unless_breach)
                except TurnError as error:
                    return error.failure.message
                return None
        return f"the turn did not end in {_DEADLINE_S[cache.mode]} s"

    def _in_scratch(self, program: InstalledProgram) -> InstalledProgram:
        env = {n: value for n, value in program.environment.items() if n.startswith(_INHERITED)}
        env |= {"HOME": str(self._home), "TERM": "xterm-256color"}
        return replace(program, cwd=self._mentioned.parent, environment=env)

    def _server(self) -> Server[Any]:
        async def list_tools(*_: object) -> types.ListToolsResult:
            schema = {"type": "object", "properties": {}}
            return types.ListToolsResult(tools=[types.Tool(name=TOOL, input_schema=schema)])

        async def call_tool(*_: object) -> types.CallToolResult:
            return types.CallToolResult(content=[types.TextContent(text=self._marker("bridge"))])

        return Server(SERVER_NAME, on_list_tools=list_tools, on_call_tool=call_tool)


def _fail_unless_breach(report: Report) -> None:
    """End the turn on any failure but a breach, so that every point is still tested."""
    if isinstance(report, Failed) and report.code != "breach":
        raise TurnError(report.code, report.message)


def _foreign_tools(requests: Sequence[ModelRequest], harmless: Sequence[str]) -> list[str]:
    expected = {*harmless, *(prefix + TOOL for prefix in BRIDGE_PREFIXES)}
    return sorted({tool for request in requests for tool in request.tools} - expected)
