"""The HTTP transport's shutdown."""

import logging
from contextlib import suppress

import anyio
import httpx2
from mcp.server.lowlevel import Server

from harness_bridge.mcp.http import serve_http

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


async def test_a_session_with_a_call_in_flight_ends_without_a_warning(caplog):
    started, ended = anyio.Event(), anyio.Event()

    async def call_tool(*_):
        started.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.set()

    async def call(address):
        headers = {
            "Authorization": f"Bearer {address.token}",
            "Accept": "application/json, text/event-stream",
        }
        async with httpx2.AsyncClient(headers=headers) as client:

            async def post(method, **fields):
                message = {"jsonrpc": "2.0", "method": method, **fields}
                return await client.post(address.url, json=message)

            greeted = await post("initialize", id=1, params=HELLO)
            client.headers["Mcp-Session-Id"] = greeted.headers["Mcp-Session-Id"]
            await post("notifications/initialized")
            with suppress(httpx2.TransportError):
                await post("tools/call", id=2, params={"name": "wait"})

    async with anyio.create_task_group() as tasks:
        async with serve_http(Server("test", on_call_tool=call_tool)) as address:
            tasks.start_soon(call, address)
            await started.wait()
        assert ended.is_set()
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING] == []
