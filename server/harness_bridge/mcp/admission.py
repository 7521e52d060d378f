"""Back-pressure on HTTP: a few requests are at work, some more wait, and the rest are refused.

Notifications, responses and pings never wait, since a running call may be waiting for one.
"""

from collections.abc import Hashable

import anyio
import mcp_types as types
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harness_bridge.mcp import BUSY, BUSY_ADVICE, MAX_HELD_BYTES, MAX_MESSAGE_BYTES, MAX_RUNNING
from harness_bridge.mcp.messages import Refusal, cancelled_request, parse_message

MAX_WAITING = 500
"""Each holds a connection, and a process may often have only 1,024 files open."""
_SMALL_BYTES = 64 * 1024
_CANCELLED = -32800


class Admission:
    """An ASGI app that lets requests through to another as they find room."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._running = anyio.Semaphore(MAX_RUNNING, fast_acquire=True)
        self._open: dict[Hashable, anyio.CancelScope] = {}
        """The requests that run or wait, each with the scope of its wait."""
        self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        body, size, more = bytearray(), 0, True
        try:
            # The SDK refuses a body that is too large, once it has been handed that much.
            while more and size <= MAX_MESSAGE_BYTES:
                part = await receive()
                if part["type"] == "http.disconnect":
                    return None
                body += part.get("body", b"")
                self._bytes += len(body) - size
                size, more = len(body), part.get("more_body", False)
                if size > _SMALL_BYTES and self._bytes > MAX_HELD_BYTES:
                    return await _refusal(Refusal(None, BUSY, BUSY_ADVICE))(scope, receive, send)
            return await self._route(_Exchange(scope, body, receive, send))
        finally:
            self._bytes -= size

    async def _route(self, exchange: "_Exchange") -> None:
        message = parse_message(exchange.body)
        if not isinstance(message, types.JSONRPCRequest) or message.method == "ping":
            if waiting := self._open.get((exchange.session, cancelled_request(message))):
                waiting.cancel()
            return await exchange.pass_to(self._app)
        key = (exchange.session, str(message.id)) if exchange.session else exchange
        if key in self._open:
            return await exchange.pass_to(_refusal(Refusal.of_repeated(message.id)))
        if len(self._open) >= MAX_RUNNING + MAX_WAITING:
            return await exchange.pass_to(_refusal(Refusal(message.id, BUSY, BUSY_ADVICE)))
        self._open[key] = waiting = anyio.CancelScope()
        try:
            if not await self._take_turn(exchange, waiting):
                cancelled = Refusal(message.id, _CANCELLED, "Request cancelled")
                return await exchange.pass_to(_refusal(cancelled))
            try:
                # In a session, a call outlives its connection, and must go on counting.
                await exchange.pass_to(self._app, tell_disconnect=not exchange.session)
            finally:
                self._running.release()
        finally:
            del self._open[key]

    async def _take_turn(self, exchange: "_Exchange", waiting: anyio.CancelScope) -> bool:
        """Wait for room. False if the client cancels or leaves first."""
        if self._running.value:
            self._running.acquire_nowait()
            return True

        async def watch() -> None:
            await exchange.receive()  # after the body, only a disconnect comes
            waiting.cancel()

        has_turn = False
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            with waiting:
                await self._running.acquire()
                has_turn = True
            tasks.cancel_scope.cancel()
        if has_turn and waiting.cancel_called:
            self._running.release()
            return False
        return has_turn


class _Exchange:
    """A POST whose body has been read."""

    def __init__(self, scope: Scope, body: bytearray, receive: Receive, send: Send) -> None:
        self.body, self.receive = body, receive
        self._scope, self._send = scope, send
        headers = dict(scope["headers"])
        version = headers.get(b"mcp-protocol-version", b"").decode("latin-1")
        is_modern = version in MODERN_PROTOCOL_VERSIONS
        self.session: bytes | None = None if is_modern else headers.get(b"mcp-session-id")

    async def pass_to(self, app: ASGIApp, *, tell_disconnect: bool = True) -> None:
        """Let `app` answer, and wait until the client has taken the reply."""
        unread: list[Message] = [{"type": "http.request", "body": bytes(self.body)}]
        self.body.clear()

        async def receive() -> Message:
            if not unread and not tell_disconnect:
                await anyio.sleep_forever()
            return unread.pop() if unread else await self.receive()

        async def send(message: Message) -> None:
            # The server waits for a slow client before it writes a part, and not after the last.
            if message.get("body") and not message.get("more_body"):
                await self._send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await self._send(message)

        await app(self._scope, receive, send)


def _refusal(refusal: Refusal) -> Response:
    content = refusal.reply().model_dump_json(by_alias=True, exclude_unset=True)
    if refusal.code == BUSY:
        headers = {"Retry-After": "1", "Connection": "close"}
        return Response(content, 429, headers, "application/json")
    return Response(content, 200 if refusal.code == _CANCELLED else 400, None, "application/json")
