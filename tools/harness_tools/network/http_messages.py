"""The HTTP that a proxy speaks. Only heads are rewritten, and nothing is decrypted."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import anyio
import h11

from harness_tools.errors import ToolError
from harness_tools.network.addresses import canonical
from harness_tools.network.streams import Stream, relay, together
from harness_tools.network.user_proxy import UserProxy

_HOST = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*|[0-9a-f]*:[0-9a-f:.]+")
_FOR_ONE_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-connection",
    b"proxy-authorization",
    b"upgrade",
}
_CLOSE = (b"Connection", b"close")
_PATIENCE_S = 30
_LINGER_S = 1

Headers = Iterable[tuple[bytes, bytes]]


@dataclass(frozen=True)
class Wish:
    """A client's request to the proxy, read as far as its head."""

    host: str
    port: int
    request: h11.Request
    reader: h11.Connection

    @property
    def is_tunnel(self) -> bool:
        return self.request.method == b"CONNECT"

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


async def read_wish(client: Stream) -> Wish:
    """Read a request's head. Raises `ToolError` if it is not one for a proxy."""
    reader = h11.Connection(h11.SERVER)
    try:
        with anyio.fail_after(_PATIENCE_S):
            request = await _next_event(reader, client)
        assert isinstance(request, h11.Request)
        is_tunnel = request.method == b"CONNECT"
        url = urlsplit(("http://" if is_tunnel else "") + request.target.decode())
        host = (url.hostname or "").removesuffix(".")
        port = url.port or (None if is_tunnel else 80)
        if url.scheme == "http" and port and len(host) <= 253 and _HOST.fullmatch(host):
            return Wish(canonical(host), port, request, reader)
    except (h11.ProtocolError, ValueError):
        pass
    raise ToolError(
        "invalid", "The proxy takes CONNECT HOST:PORT, and requests for a whole http:// address."
    )


async def refuse(client: Stream, error: ToolError) -> None:
    statuses = {"invalid": "400 Bad Request", "denied": "403 Forbidden"}
    body = f"harness-bridge: {error.message}\n".encode()
    headers = [(b"Content-Type", b"text/plain; charset=utf-8"), _CLOSE]
    headers.append((b"Content-Length", b"%d" % len(body)))
    await client.send(_head(statuses.get(error.code, "502 Bad Gateway").encode(), headers) + body)
    client.send_eof()
    with anyio.move_on_after(_LINGER_S):  # closing on unread input would reset the connection
        await client.discard()


async def grant(wish: Wish, client: Stream, server: Stream, via: UserProxy | None) -> None:
    """Carry out a wish. `server` leads to its host, or to the proxy `via`."""
    if not wish.is_tunnel:
        writer = h11.Connection(h11.CLIENT)
        await server.send(writer.send(_onward(wish, via)))
        await together(
            lambda: _pass_body(wish.reader, client, writer, server),
            lambda: _pass_response(writer, server, client),
        )
        return
    greeting = await _open_tunnel(wish, server, via) if via else b""
    await client.send(_head(b"200 Connection established", []) + greeting)
    await server.send(wish.reader.trailing_data[0])
    await relay(client, server)


async def _open_tunnel(wish: Wish, proxy: Stream, via: UserProxy) -> bytes:
    """Have the user's proxy connect on. Returns what the host has said already."""
    writer, authority = h11.Connection(h11.CLIENT), wish.authority.encode()
    headers = [(b"Host", authority), *via.headers]
    await proxy.send(writer.send(h11.Request(method="CONNECT", target=authority, headers=headers)))
    status = "no proper answer"
    with suppress(h11.ProtocolError), anyio.move_on_after(_PATIENCE_S):
        if isinstance(response := await _next_event(writer, proxy), h11.Response):
            if response.status_code < 300:
                return writer.trailing_data[0]
            status = f"status {response.status_code}"
    raise ToolError("failed", f"The user's own proxy did not connect to {wish.host}: {status}.")


def _onward(wish: Wish, via: UserProxy | None) -> h11.Request:
    """The request as it goes on. It names only the host that was decided."""
    request, authority = wish.request, wish.authority.removesuffix(":80").encode()
    url = urlsplit(request.target)
    target = (url.path or b"/") + (b"?" + url.query if url.query else b"")
    dropped = {b"host"}
    if b"transfer-encoding" in dict(request.headers):  # two lengths could hide a second request
        dropped.add(b"content-length")
    headers = [(b"Host", authority), *_end_to_end(request.headers.raw_items(), dropped), _CLOSE]
    if via:
        target, headers = b"http://" + authority + target, [*headers, *via.headers]
    return h11.Request(method=request.method, target=target, headers=headers)


async def _pass_body(
    reader: h11.Connection, client: Stream, writer: h11.Connection, server: Stream
) -> None:
    """Pass on one body and nothing after it: a second request could be for another host."""
    with suppress(
        BrokenPipeError, ConnectionResetError
    ):  # the server may have answered without reading it
        while reader.their_state is h11.SEND_BODY:
            await server.send(writer.send(await _next_event(reader, client)) or b"")
    await client.discard()
    server.send_eof()


async def _pass_response(writer: h11.Connection, server: Stream, client: Stream) -> None:
    while writer.their_state is h11.SEND_RESPONSE:
        response = await _next_event(writer, server)
        assert isinstance(response, h11.Response | h11.InformationalResponse)
        headers = _end_to_end(response.headers.raw_items())
        if isinstance(response, h11.Response):
            headers.append(_CLOSE)
        await client.send(_head(b"%d %b" % (response.status_code, response.reason), headers))
    await client.send(writer.trailing_data[0])
    await server.copy_to(client)


async def _next_event(connection: h11.Connection, stream: Stream) -> h11.Event:
    while not isinstance(event := connection.next_event(), h11.Event):
        connection.receive_data(await stream.receive())
    if isinstance(event, h11.ConnectionClosed):
        raise ConnectionResetError
    return event


def _end_to_end(headers: Headers, dropped: Iterable[bytes] = ()) -> list[tuple[bytes, bytes]]:
    unwanted = _FOR_ONE_HOP.union(dropped)
    return [(name, value) for name, value in headers if name.lower() not in unwanted]


def _head(status: bytes, headers: Headers) -> bytes:
    lines = [b"HTTP/1.1 " + status, *(name + b": " + value for name, value in headers)]
    return b"\r\n".join(lines) + b"\r\n\r\n"
