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
from harness_bridge.mcp.http import serve_http
from harness_bridge.testing.dialects import BRIDGE_PREFIXES
from harness_bridge.testing.model import ModelRequest, ScriptedModel
from harness_bridge.testing.steps import Call, NativeCall
from harness_manifests import SERVER_NAME, Manifest, adapter
from harness_manifests.contract import VerifiableAdapter
from harness_manifests.launching import Launch
from harness_manifests.reports import Failed, Report
from harness_manifests.verifying import VerificationSetup
from harness_tools.process.threads import open_in_thread

_DEADLINE_S = 120
_TOOL = "echo"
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
        async with open_in_thread(ScriptedModel()) as model:
            setup = harness.verification_setup(model.url, self._traces, self._secret)
            instructions = {name: self._marker(name) for name in setup.instruction_files}
            await anyio.to_thread.run_sync(self._write_files, {**setup.files, **instructions})
            model.extend([Call(_TOOL), *(NativeCall(*call) for call in setup.native_calls)])
            problem = await self._run_turn(cache)
        return await anyio.to_thread.run_sync(
            self._points, manifest, setup, model.requests, problem
        )

    def _points(
        self,
        manifest: Manifest,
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
        elif problem is None and len(requests[-1].results) <= len(setup.native_calls):
            problem = "the turn ended before each native call was tried"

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
                f"the model is offered {', '.join(['only the bridge', *manifest.harmless_tools])}",
                "the model is also offered",
                _foreign_tools(requests, manifest.harmless_tools),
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

    async def _run_turn(self, cache: VerificationCache) -> str | None:
        """Run the turn. Returns what kept it from finishing, if anything did."""
        program = self._in_scratch(cache.program)
        async with serve_http(self._server()) as address:
            launch = Launch(
                prompt=f"Go on from @{self._mentioned.name} please.",
                briefing="This is a test.",
                model=None,
                url=address.url,
                private=self._private,
                cache=cache.recipe_folder,
                session=None,
            )
            with anyio.move_on_after(_DEADLINE_S):
                try:
                    await follow_turn(program, launch, address.token, _fail_unless_breach)
                except TurnError as error:
                    return error.failure.message
                return None
        return f"the turn did not end in {_DEADLINE_S} s"

    def _in_scratch(self, program: InstalledProgram) -> InstalledProgram:
        env = {n: value for n, value in program.environment.items() if n.startswith(_INHERITED)}
        env["HOME"] = str(self._home)
        return replace(program, cwd=self._mentioned.parent, environment=env)

    def _server(self) -> Server[Any]:
        async def list_tools(*_: object) -> types.ListToolsResult:
            schema = {"type": "object", "properties": {}}
            return types.ListToolsResult(tools=[types.Tool(name=_TOOL, input_schema=schema)])

        async def call_tool(*_: object) -> types.CallToolResult:
            return types.CallToolResult(content=[types.TextContent(text=self._marker("bridge"))])

        return Server(SERVER_NAME, on_list_tools=list_tools, on_call_tool=call_tool)


def _fail_unless_breach(report: Report) -> None:
    """End the turn on any failure but a breach, so that every point is still tested."""
    if isinstance(report, Failed) and report.code != "breach":
        raise TurnError(report.code, report.message)


def _foreign_tools(requests: Sequence[ModelRequest], harmless: Sequence[str]) -> list[str]:
    expected = {*harmless, *(prefix + _TOOL for prefix in BRIDGE_PREFIXES)}
    return sorted({tool for request in requests for tool in request.tools} - expected)
