"""One HTTP request, to an address that has been checked."""

import socket
import zlib
from dataclasses import dataclass

import anyio
import httpx2

from harness_tools.errors import ToolError
from harness_tools.web import addresses

MAX_BYTES = 5 * 1024 * 1024
_CONNECT_S = 10
_HEADERS = {
    "User-Agent": "harness-bridge",
    "Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True)
class Download:
    """The response to one request, with its body cut at `MAX_BYTES`."""

    status: int
    media_type: str
    charset: str | None
    body: bytes
    is_cut: bool
    redirect: str | None


async def download(url: httpx2.URL) -> Download:
    """GET a public URL, without following redirects.

    Connects to the very address that was checked, so a second DNS answer changes nothing.
    """
    host = url.raw_host.decode()
    *fallbacks, last = await _public_addresses(host)
    try:
        async with await anyio.to_thread.run_sync(_new_client) as client:
            for address in fallbacks:
                try:
                    return await _get(client, url, address)
                except (httpx2.ConnectError, httpx2.ConnectTimeout):
                    continue
            return await _get(client, url, last)
    except (httpx2.HTTPError, zlib.error) as error:
        reason = str(error) or type(error).__name__
        raise ToolError(
            "failed", f"The request to {host} failed: {reason}. Try another source."
        ) from None


def _new_client() -> httpx2.AsyncClient:
    """Make an HTTP client. The first imports the transport, and each sets up TLS, which blocks."""
    # No proxy from the environment: it would choose the address in our place.
    return httpx2.AsyncClient(trust_env=False, timeout=httpx2.Timeout(None, connect=_CONNECT_S))


async def _public_addresses(host: str) -> list[str]:
    try:
        answers = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError("not_found", f"The host {host} cannot be found. Check the name.") from None
    found = list(dict.fromkeys(address for *_, (address, _) in answers))
    if not all(map(addresses.is_public, found)):
        raise ToolError("denied", f"{host} is not on the public internet, so it is never fetched.")
    return found


async def _get(client: httpx2.AsyncClient, url: httpx2.URL, address: str) -> Download:
    async with client.stream(
        "GET",
        url.copy_with(host=address),
        headers=_HEADERS | {"Host": url.netloc.decode()},
        extensions={"sni_hostname": url.raw_host.decode()},  # also names the certificate we expect
    ) as response:
        redirect = response.headers["location"] if response.has_redirect_location else None
        body = b"" if redirect else await _read_capped(response)
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        is_cut = len(body) > MAX_BYTES
        return Download(
            response.status_code,
            media_type,
            response.charset_encoding,
            body[:MAX_BYTES],
            is_cut,
            redirect,
        )


async def _read_capped(response: httpx2.Response) -> bytes:
    """At most a little over the cap, however well the body was compressed."""
    gzip = (
        zlib.decompressobj(wbits=31) if response.headers.get("content-encoding") == "gzip" else None
    )
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += gzip.decompress(chunk, MAX_BYTES + 1) if gzip else chunk
        if len(body) > MAX_BYTES or (gzip and gzip.eof):
            break
    return bytes(body)
