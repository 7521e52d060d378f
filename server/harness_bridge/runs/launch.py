"""The harness process of one turn: plan it, start it, and follow its stream to the end."""

import json
import logging
import shlex
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass

import anyio
from anyio.abc import ByteReceiveStream

from harness_bridge import events
from harness_bridge.discovery.installed import InstalledProgram, locate, user_environment
from harness_bridge.gate import Gate
from harness_bridge.mcp.http import serve_http
from harness_bridge.mcp.server import BridgeServer
from harness_bridge.runs.briefing import briefing
from harness_bridge.runs.turn import Turn
from harness_bridge.tasks import background_tasks
from harness_manifests import Manifest, adapter, reports
from harness_manifests.adapter import TOKEN_VARIABLE, Launch, Parser, Plan, RecipeError
from harness_tools.process import feed, spawn

logger = logging.getLogger(__name__)

_LINGER_S = 2
_STDERR_TAIL = 2_000


class TurnError(Exception):
    """Ends a turn as failed, with this code and message in `run.finished`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.failure = events.Failure(code, message)


@dataclass(frozen=True)
class Task:
    manifest: Manifest
    prompt: str
    model: str | None


async def run_harness(task: Task, gate: Gate, turn: Turn) -> str:
    """Have the harness work through `gate`. Returns its last words, or raises `TurnError`."""
    manifest, root = task.manifest, gate.workspace.root
    command = locate(manifest, root)
    if command is None:
        install = manifest.actions["install"]
        how = install if isinstance(install, str) else shlex.join(install)
        raise TurnError("not_installed", f"{manifest.name} is not installed. To get it: {how}")
    private = turn.ledger.runs.private_folder(turn.record.id)
    (private / "cwd").mkdir(exist_ok=True)
    server = BridgeServer(gate)
    async with serve_http(server) as address:
        launch = Launch(
            prompt=task.prompt,
            briefing=briefing(gate, manifest.rules_files),
            model=task.model,
            url=address.url,
            private=private,
            cwd=private / "cwd",
            environment=user_environment(root) | {TOKEN_VARIABLE: address.token},
            session=turn.record.memory.get("session"),
        )
        program = InstalledProgram(command, launch.cwd, launch.environment)
        try:
            plan = await adapter(manifest.id).plan(launch, program)
        except RecipeError as error:
            raise TurnError("launch_failed", str(error)) from None
        text = await _follow(program, plan, adapter(manifest.id).parser(), turn)
    if not server.was_listed:
        raise TurnError("not_connected", f"{manifest.name} never connected to the bridge.")
    return text


async def _follow(program: InstalledProgram, plan: Plan, parser: Parser, turn: Turn) -> str:
    argv, stderr = [program.path, *plan.arguments], bytearray()

    async def keep_tail(stream: ByteReceiveStream) -> None:
        async for chunk in stream:
            stderr[:] = (stderr + chunk)[-_STDERR_TAIL:]

    async with (
        spawn(argv, cwd=program.cwd, env=plan.env, pipe_stdin=True) as process,
        background_tasks() as tasks,
    ):
        assert process.stdout is not None
        assert process.stderr is not None
        tasks.start_soon(feed, process, plan.stdin.encode())
        tasks.start_soon(keep_tail, process.stderr)
        async for report in _reports(process.stdout, parser):
            match report:
                case reports.Session(session):
                    turn.record.memory["session"] = session
                case reports.Said(text, thinking):
                    turn.emit((events.Thinking if thinking else events.Text)(text=text))
                case reports.Used():
                    turn.emit(events.Usage(**asdict(report)))
                case reports.Failed(code, message):
                    raise TurnError(code, message)
                case reports.Finished(text):
                    with anyio.move_on_after(_LINGER_S):  # it may still be saving its session
                        await process.wait()
                    return text
        exit_code = await process.wait()
    said = stderr.decode(errors="replace").strip()
    raise TurnError("crashed", f"The harness exited with {exit_code} and no result. {said}")


async def _reports(stream: ByteReceiveStream, parser: Parser) -> AsyncIterator[reports.Report]:
    pending = b""
    async for chunk in stream:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            try:
                event = json.loads(line)
            except ValueError:
                logger.debug("Passed over a line that is not JSON")
                continue
            for report in parser.feed(event):
                yield report
