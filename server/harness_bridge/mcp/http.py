"""The streamable HTTP transport: loopback only, behind a token that lives as long as it does."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from harness_bridge.mcp import MAX_MESSAGE_BYTES
from harness_tools.process.tasks import background_tasks

_PATH = "/mcp"


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)


@asynccontextmanager
async def serve_http(server: Server[Any]) -> AsyncIterator[Address]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        address = Address(f"http://{host}{_PATH}", secrets.token_urlsafe(32))
        sessions = StreamableHTTPSessionManager(
            server,
            # We serve no page, so no web page has this origin.
            security_settings=TransportSecuritySettings(
                allowed_hosts=[host], allowed_origins=[f"http://{host}"]
            ),
            max_request_body_size=MAX_MESSAGE_BYTES,
            session_idle_timeout=None,
        )

        managing = anyio.CancelScope(shield=True)

        async def manage(*, task_status: anyio.abc.TaskStatus[None]) -> None:
            with managing:
                async with sessions.run():
                    task_status.started()
                    await anyio.sleep_forever()

        async with (
            _listening(listener, _Door(sessions, address.token)),
            background_tasks() as tasks,
        ):
            try:
                await tasks.start(manage)
                yield address
            finally:
                await _end_sessions(sessions)
                managing.cancel()


async def _end_sessions(sessions: StreamableHTTPSessionManager) -> None:
    """Cancelled with a call in flight, a session would block for a second, and log that.

    The SDK has no public way to end one. If its own goes away, only the delay comes back.
    """
    with anyio.move_on_after(1, shield=True):
        for transport in list(getattr(sessions, "_server_instances", {}).values()):
            await transport.terminate()


@dataclass
class _Door:
    """Lets through only requests that carry the token."""

    sessions: StreamableHTTPSessionManager
    token: str = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not secrets.compare_digest(token, self.token.encode()):
            refusal = PlainTextResponse(
                "Send this run's token.", 401, {"WWW-Authenticate": "Bearer"}
            )
            await refusal(scope, receive, send)
        elif scope["path"] != _PATH:
            await PlainTextResponse(f"The server is at {_PATH}.", 404)(scope, receive, send)
        else:
            await self.sessions.handle_request(scope, receive, send)


@asynccontextmanager
async def _listening(listener: socket.socket, door: _Door) -> AsyncIterator[None]:
    """Uvicorn without its main loop, which would take the host's signal handlers and loggers."""
    config = uvicorn.Config(
        door, interface="asgi3", lifespan="off", ws="none", log_config=None, proxy_headers=False
    )
    config.load()
    web = uvicorn.Server(config)
    web.lifespan = config.lifespan_class(config)
    await web.startup(sockets=[listener])
    try:
        yield
    finally:
        for accepting in web.servers:
            accepting.close()
        for connection in list(web.server_state.connections):
            connection.transport.abort()
        # A request whose connection is gone cancels its call, and with that its commands.
        if requests := web.server_state.tasks:
            with anyio.CancelScope(shield=True):
                _, stuck = await asyncio.wait(requests, timeout=5)
            for request in stuck:
                request.cancel()
