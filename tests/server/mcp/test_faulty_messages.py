"""What is not a request gets the reply that JSON-RPC prescribes, and serving goes on."""

import json

import pytest

from tests.support.raw_server import HttpClient, StdioClient, call, message, serving

PING = message("ping", "after")
PONG = {"jsonrpc": "2.0", "id": "after", "result": {}}
FAULTS = {
    b"not JSON": (None, -32700),
    b'{"jsonrpc": "2.0", "method": "ping"': (None, -32700),
    b"\xff\xfe": (None, -32700),
    b"[" * 100_000: (None, -32700),
    b"[]": (None, -32600),
    b"[%s]" % PING.strip(): (None, -32600),
    b"7": (None, -32600),
    b"{}": (None, -32600),
    b'{"jsonrpc": "2.0", "method": 1, "params": "bar"}': (None, -32600),
    b'{"jsonrpc": "2.0", "method": "ping", "id": true}': (None, -32600),
    b'{"jsonrpc": "2.0", "method": "ping", "id": null}': (None, -32600),
    b'{"jsonrpc": "1.0", "method": "ping", "id": 5}': (5, -32600),
    b'{"jsonrpc": "2.0", "method": "ping", "id": 6, "params": 1}': (6, -32600),
}
UNKNOWN = message("notifications/unknown")
WITHOUT_ITS_PARAMETERS = message("notifications/progress", params={})


def outcome(reply):
    return reply["id"], reply["error"]["code"]


def test_stdio(project):
    with serving(project) as process:
        client = StdioClient(process)
        assert {line: outcome(client.ask(line, b"\n")) for line in FAULTS} == FAULTS
        unanswered = [
            *(b"\n", b" \t\r\n", UNKNOWN, WITHOUT_ITS_PARAMETERS),
            message("notifications/cancelled", params=[1]),
            message(id=1, error="not an object"),
        ]
        assert client.ask(*unanswered, PING) == PONG


@pytest.mark.parametrize("version", ["2025-06-18", "2026-07-28"])
def test_http(project, version):
    with serving(project, "--http") as process, HttpClient(process) as client:
        client.headers["Mcp-Protocol-Version"] = version
        assert {body: outcome(client.ask(body)) for body in FAULTS} == FAULTS
        client.headers["Mcp-Protocol-Version"] = "2025-06-18"
        assert [client.ask(UNKNOWN), client.ask(WITHOUT_ITS_PARAMETERS)] == [None, None]
        assert client.ask(PING) == PONG


@pytest.mark.parametrize("flags", [[], ["--http"]], ids=["stdio", "http"])
def test_deeply_nested_arguments(project, flags):
    def ask(depth):
        return client.ask(call(depth, "fs_read", path=json.loads("[" * depth + "]" * depth)))

    with serving(project, *flags) as process:
        client = HttpClient(process) if flags else StdioClient(process)
        assert ask(99)["result"]["content"][0]["text"].startswith("error[invalid]")
        assert "nest at most 100 deep" in ask(100)["result"]["content"][0]["text"]
        assert outcome(ask(500)) == (500, -32700)
        if flags:
            client.close()
