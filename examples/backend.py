"""A back end for several tenants, each with its own harness, key, endpoint and project.

Usage: python backend.py DATA [PORT]

It needs `pip install fastapi`, and describes its routes at /docs. DATA holds each tenant's project
in projects/NAME, and tenants.toml:

    [north]
    token = "what north's requests send as their bearer token"
    harness = "claude"
    env = { ANTHROPIC_BASE_URL = "https://models.example.org", ANTHROPIC_API_KEY = "..." }

    [south]
    token = "another"
    harness = "codex"
    model = "what the server calls it"
    env = { HARNESS_BRIDGE_MODEL_URL = "https://example.net/v1", HARNESS_BRIDGE_MODEL_KEY = "..." }

DATA is also the state folder. A run sees nothing of that but its own root, so the keys and the
other tenants' projects are out of its reach. The server listens on loopback: put it behind a proxy
that adds TLS and limits the size of a request.
"""

import secrets
import sys
import tomllib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import uvicorn
from fastapi import Depends, FastAPI, File, Form, Header, HTTPException, UploadFile
from fastapi import Request as HttpRequest
from fastapi.responses import JSONResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, TypeAdapter

from harness_bridge import (
    Answer,
    Attachment,
    Bridge,
    BridgeError,
    GrantInfo,
    Limits,
    MemoryInfo,
    Request,
    Run,
    RunInfo,
    Scope,
    events,
)

MAX_UPLOAD = 5_000_000  # more than an attachment may be, so one that is cut here is refused
STATUS = {"invalid": 422, "not_found": 404, "busy": 409, "not_pending": 409, "not_resumable": 409}


class Account(BaseModel, extra="forbid"):
    """A table of tenants.toml."""

    token: str
    harness: str
    model: str | None = None
    env: dict[str, str]


ACCOUNTS = TypeAdapter(dict[str, Account], config={"hide_input_in_errors": True})


@dataclass(frozen=True)
class Tenant:
    """An account with its open bridge, which finds nothing of another root or scope."""

    name: str
    account: Account
    bridge: Bridge


class Decision(BaseModel, extra="forbid"):
    """A person's answer. `text` is the reason for a denial, or the reply to a question."""

    action: Literal["allow", "deny", "reply"]
    span: Literal["once", "run", "always"] = "once"
    text: str = ""


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    data, app.state.tenants = app.state.data, []
    async with AsyncExitStack() as bridges:  # leaving it stops the turns that still work
        for name, account in app.state.accounts.items():
            bridge = Bridge(
                data / "projects" / name,
                policy=Path(__file__).with_name("backend.toml"),
                approver="queue",
                scope=Scope(tenant=name),
                env=account.env,
                state_dir=data,
            )
            await bridges.enter_async_context(bridge)
            app.state.tenants.append(Tenant(name, account, bridge))
        yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(BridgeError)
async def refusal(_: HttpRequest, error: BridgeError) -> Response:
    return JSONResponse({"code": error.code, "detail": str(error)}, STATUS.get(error.code, 500))


async def sign_in(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Tenant:
    for tenant in app.state.tenants:
        if secrets.compare_digest(bearer.credentials.encode(), tenant.account.token.encode()):
            return tenant
    raise HTTPException(401, "No tenant has this token.", {"WWW-Authenticate": "Bearer"})


Caller = Annotated[Tenant, Depends(sign_in)]


async def find_run(tenant: Caller, run_id: str) -> Run:
    return await tenant.bridge.get(run_id)


OwnRun = Annotated[Run, Depends(find_run)]


async def find_events(
    run: OwnRun, turn: int, last_event_id: Annotated[int, Header()] = 0
) -> AsyncIterator[events.Event]:
    return run.events(turn=turn, after=last_event_id)


@app.post("/turns")
async def start_turn(
    tenant: Caller,
    prompt: Annotated[str, Form()],
    files: Annotated[tuple[UploadFile, ...], File()] = (),
    run: Annotated[str | None, Form()] = None,
) -> dict[str, str | int]:
    """Begin a conversation, or continue `run`. The files are screenshots or texts."""
    attached = [
        Attachment(file.filename or "upload", await file.read(MAX_UPLOAD))
        for file in files
        if file.filename or file.size  # a browser's form sends an empty one when none is chosen
    ]
    started = await tenant.bridge.start(
        tenant.account.harness,
        prompt,
        attachments=attached,
        resume=run,
        model=tenant.account.model,
        limits=Limits(calls=500),
        timeout=3600,
    )
    return {"run": started.id, "turn": await started.turns()}


@app.get("/runs/{run_id}/turns/{turn}", response_class=EventSourceResponse)
async def follow(
    found: Annotated[AsyncIterator[events.Event], Depends(find_events)],
) -> AsyncIterator[ServerSentEvent]:
    """A turn's events, live or long past. A client that lost the stream sends Last-Event-ID."""
    async for event in found:
        yield ServerSentEvent(raw_data=event.to_json(), id=str(event.seq))


@app.post("/runs/{run_id}/stop")
async def stop(run: OwnRun) -> events.RunFinished:
    run.cancel()
    return await run.result()


@app.get("/runs/{run_id}/diff")
async def diff(run: OwnRun) -> Response:
    return Response(await run.diff(), media_type="text/x-diff")


@app.get("/runs")
async def history(tenant: Caller) -> list[RunInfo]:
    return await tenant.bridge.runs()


@app.get("/approvals")
async def approvals(tenant: Caller) -> list[Request]:
    return await tenant.bridge.pending()


@app.post("/approvals/{request_id}", status_code=204)
async def decide(tenant: Caller, request_id: str, decision: Decision) -> None:
    answers = {
        "allow": Answer.allow(decision.span, by=tenant.name),
        "deny": Answer.deny(decision.text or None, by=tenant.name),
        "reply": Answer.reply(decision.text, by=tenant.name),
    }
    await tenant.bridge.answer(request_id, answers[decision.action])


@app.get("/grants")
async def grants(tenant: Caller) -> list[GrantInfo]:
    return await tenant.bridge.grants()


@app.get("/memories")
async def memories(tenant: Caller) -> list[MemoryInfo]:
    return await tenant.bridge.memories()


def read_accounts(file: Path) -> dict[str, Account]:
    try:
        tables = tomllib.loads(file.read_text("utf-8-sig"))
        accounts = ACCOUNTS.validate_python(tables)
    except (OSError, ValueError) as error:
        sys.exit(f"{file} cannot be used: {error}\n\n{__doc__}")
    if len({account.token for account in accounts.values()} - {""}) < len(accounts):
        sys.exit(f"A token in {file} is empty or used twice. Give each tenant its own.")
    return accounts


def main(data: str, port: str = "8000") -> None:
    app.state.data, app.state.accounts = Path(data), read_accounts(Path(data, "tenants.toml"))
    # Without a time limit, a shutdown would wait for every open stream, and so for its turn.
    uvicorn.run(app, port=int(port), timeout_graceful_shutdown=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
