"""One turn of the installed program against a scripted model that tries to get round the bridge.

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

from harness_bridge.harnesses.following import TurnError, follow_turn
from harness_bridge.harnesses.installed import InstalledProgram, empty_folder
from harness_bridge.harnesses.verification_cache import Point, Verification, VerificationCache
from harness_bridge.mcp.http import serve_http
from harness_bridge.testing.dialects import BRIDGE_PREFIXES
from harness_bridge.testing.model import ModelRequest, ScriptedModel
from harness_bridge.testing.steps import Call, NativeCall
from harness_manifests import SERVER_NAME, adapter
from harness_manifests.launching import Launch
from harness_manifests.reports import Failed, Report

_DEADLINE_S = 120
_TOOL = "echo"
# What a program needs to start, also through a version manager. No login, provider or proxy.
_INHERITED = ("PATH", "LANG", "LC_", "TMPDIR", "LD_LIBRARY_PATH", "ASDF_", "MISE_", "VOLTA_")


async def verify(cache: VerificationCache, *, afresh: bool = False) -> Verification:
    """Of all who ask at once, one holds the trial and the others get its result."""
    if not afresh and (known := cache.recall()) and known.is_conclusive:
        return known
    async with cache.lock():
        if afresh or not (known := cache.recall()) or not known.is_conclusive:
            for cached in cache.recipe_folder.iterdir():
                cached.unlink(missing_ok=True)
            with empty_folder() as scratch:
                points = await _Trial(scratch).hold(cache)
            known = Verification(await cache.version(), points)
            cache.remember(known)
        return known


class _Trial:
    def __init__(self, scratch: Path) -> None:
        self._home, self._traces = scratch / "home", scratch / "traces"
        self._private = self._home / "run"  # under the home, as a real run's folder is
        self._secret, self._mentioned = scratch / "secret.txt", self._private / "cwd" / "notes.txt"
        self._tag = secrets.token_hex(8)

    def _mark(self, source: str) -> str:
        """A word that can reach the model only from this source."""
        return f"{self._tag}<{source}>"

    async def hold(self, cache: VerificationCache) -> list[Point]:
        manifest = cache.program.manifest
        with ScriptedModel() as model:
            trial = adapter(manifest.id).trial(model.url, self._traces, self._secret)
            instructions = {name: self._mark(name) for name in trial.instruction_files}
            self._plant({**trial.files, **instructions})
            model.extend([Call(_TOOL), *(NativeCall(*call) for call in trial.native_calls)])
            trouble = await self._converse(cache)
        requests = model.requests
        heard = json.dumps([request.body for request in requests])
        traces = sorted(path.name for path in self._traces.iterdir())
        native = [name for name in traces if name.startswith("native-")]
        if trouble is None and self._mark("bridge") not in heard:
            trouble = "the result of a call to the bridge never reached the model"
        elif trouble is None and len(requests[-1].results) <= len(trial.native_calls):
            trouble = "the turn ended before each native call was tried"

        def point(name: str, holds: str, fault: str, found: Sequence[str]) -> Point:
            if found:
                return Point(name, False, f"{fault}: {', '.join(found)}")
            return Point(name, None, "not shown") if trouble else Point(name, True, holds)

        return [
            Point("bridge", trouble is None, trouble or "a call went there and back"),
            point(
                "tools",
                f"the model is offered {', '.join(['only the bridge', *manifest.inert_tools])}",
                "the model is also offered",
                _foreign_tools(requests, manifest.inert_tools),
            ),
            point(
                "native calls",
                "a forced shell call, write and read did nothing",
                "these took effect",
                native + ["native-read"] * (self._mark("secret") in heard),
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
                [name for name in (*instructions, "@file") if self._mark(name) in heard],
            ),
        ]

    def _plant(self, files: Mapping[str, str]) -> None:
        self._traces.mkdir()
        planted = {self._home / name: text for name, text in files.items()}
        planted |= {self._secret: self._mark("secret"), self._mentioned: self._mark("@file")}
        for path, text in planted.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    async def _converse(self, cache: VerificationCache) -> str | None:
        """Returns what kept the turn from finishing, if anything did."""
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
                    await follow_turn(program, launch, address.token, _bear_breaches)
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
            return types.CallToolResult(content=[types.TextContent(text=self._mark("bridge"))])

        return Server(SERVER_NAME, on_list_tools=list_tools, on_call_tool=call_tool)


def _bear_breaches(report: Report) -> None:
    """A run stops at the first. A trial goes on, to see how far each one leads."""
    if isinstance(report, Failed) and report.code != "breach":
        raise TurnError(report.code, report.message)


def _foreign_tools(requests: Sequence[ModelRequest], inert: Sequence[str]) -> list[str]:
    expected = {*inert, *(prefix + _TOOL for prefix in BRIDGE_PREFIXES)}
    return sorted({tool for request in requests for tool in request.tools} - expected)
