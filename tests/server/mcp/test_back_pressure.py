"""Clients that send faster than they are answered, and readers that do not read."""

import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.raw_server import (
    HttpClient,
    StdioClient,
    call,
    cancel,
    message,
    next_message,
    serving,
)
from tests.support.waiting import wait_until

RUNNING, BUSY = 64, -32005
ALLOW = {"action": "accept", "content": {"allow": True}}
PING = message("ping", "ping")


def write(number):
    """Under the default policy, it waits for the client's approval."""
    return call(number, "fs_write", path=f"{number}.txt", content="x")


def test_stdio_answers_every_request_of_a_flood(project):
    with serving(project) as process, ThreadPoolExecutor(1) as thread:
        client, numbers = StdioClient(process), range(12_000)
        thread.submit(client.send, *(message("unknown", number) for number in numbers))
        replies = [client.receive() for _ in numbers]
    assert {r["id"]: r["error"]["code"] for r in replies} == dict.fromkeys(numbers, -32601)


def test_stdio_takes_answers_pings_and_cancellations_behind_a_full_backlog(project):
    with serving(project) as process, ThreadPoolExecutor(1) as thread:
        client, room = StdioClient(process), RUNNING + 10_000
        client.send(*map(write, range(RUNNING)))
        forms = [client.receive() for _ in range(RUNNING)]
        thread.submit(client.send, *map(write, range(RUNNING, room + 1)), PING)
        refused = client.receive()
        assert (refused["id"], refused["error"]["code"]) == (room, BUSY)
        assert client.receive()["id"] == "ping"
        assert "still open" in client.ask(write(70))["error"]["message"]
        # The answer makes room for the next request that is still wanted, and so does a cancel.
        done = client.ask(cancel(RUNNING), message(id=forms[0]["id"], result=ALLOW))
        assert [path.name for path in project.root.iterdir()] == [f"{done['id']}.txt"]
        assert f" {RUNNING + 1}.txt" in client.receive()["params"]["message"]
        client.send(cancel(RUNNING + 1))
        while (form := client.receive())["method"] != "elicitation/create":
            pass
        assert f" {RUNNING + 2}.txt" in form["params"]["message"]


def test_stdio_stops_reading_while_its_replies_are_not_read(project):
    project.write({"a.txt": "a line of some length\n" * 1_000})
    with serving(project, "--policy", "coding") as process:
        StdioClient(process)
        sent = 0
        while sent < 20_000 and select.select([], [process.stdin], [], 3)[1]:
            process.stdin.raw.write(call(sent, "fs_read", path="a.txt"))
            sent += 1
        assert 10_000 < sent < 13_000
        assert len(project.json("log")) < 2 * RUNNING
        process.terminate()
        assert process.wait(30) == 0


def test_stdio_answers_what_waits_when_its_input_ends(project):
    with serving(project) as process:
        StdioClient(process)
        output, _ = process.communicate(b"".join(map(write, range(100))))
    replies = [reply for reply in map(json.loads, output.splitlines()) if "method" not in reply]
    assert sorted(reply["id"] for reply in replies) == list(range(100))
    assert project.tree() == {}


def test_stdio_goes_on_while_its_errors_are_not_read(project):
    with serving(project) as process:
        client = StdioClient(process)
        for number in range(8):  # each failed form is logged, with the client's words
            form = client.ask(write(number))
            client.send(message(id=form["id"], error={"code": 1, "message": "x" * 300_000}))
        assert client.ask(PING)["id"] == "ping"
        assert b"lines were dropped unread" in next(x for x in process.stderr if b"dropped" in x)
        form = client.ask(write(8))
        client.ask(message(id=form["id"], error={"code": 1, "message": "x" * 300_000}), PING)
        process.terminate()
        assert process.wait(30) == 0


def test_http_takes_answers_pings_and_cancellations_behind_a_full_backlog(project):
    with serving(project, "--http") as process, HttpClient(process) as client:
        running = [
            client.enter_context(client.send(write(n)).getresponse()) for n in range(RUNNING)
        ]
        forms = [next_message(response) for response in running]
        running[1].close()  # its call goes on, and still counts
        waiting = {client.send(write(n)).sock: n for n in range(RUNNING, RUNNING + 501)}
        (refused,), _, _ = select.select(waiting, [], [], 30)
        assert refused.recv(4096).startswith(b"HTTP/1.1 429 ")
        del waiting[refused]
        assert client.ask(write(9_999))["error"]["code"] == BUSY
        assert client.ask(PING)["result"] == {}
        *unwanted, wanted = waiting
        for connection in unwanted[1:]:
            connection.close()
        client.ask(cancel(waiting[unwanted[0]]))
        wait_until(lambda: b"Request cancelled" in unwanted[0].recv(4096))
        assert "still open" in client.ask(write(0))["error"]["message"]
        client.ask(message(id=forms[0]["id"], result=ALLOW))
        assert not next_message(running[0])["result"]["isError"]
        wait_until(lambda: b"elicitation/create" in wanted.recv(4096))
        assert list(project.tree()) == ["0.txt"]


def test_http_closes_a_connection_that_pipelines_without_end(project):
    with serving(project, "--http") as process, HttpClient(process) as client:
        fields = {"Host": f"127.0.0.1:{client.port}", "Content-Length": len(PING), **client.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        request = f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + PING
        address = "127.0.0.1", client.port
        with socket.create_connection(address) as flood, pytest.raises(ConnectionError):
            flood.sendall(request * 200_000)
        assert client.ask(PING)["result"] == {}


@pytest.mark.parametrize("reader", ["idle", "gone"])
def test_http_goes_on_while_its_events_are_not_read(project, reader):
    with serving(project, "--http", "--policy", "coding") as process, HttpClient(process) as client:
        if reader == "gone":
            process.stdout.close()
        for number in range(100):
            reply = client.ask(call(number, "fs_write", path=f"{number}", content="text\n" * 5_000))
            assert not reply["result"]["isError"]
        stored = f"All are stored: harness log {client.run} --events\n".encode()
        assert next(line for line in process.stderr if b"not being read" in line).endswith(stored)
        process.terminate()
        assert process.wait(30) == 0
        assert process.stderr.read() == b"The last events were dropped unread. " + stored
    events = project.harness("log", client.run, "--events").stdout.splitlines()
    assert len(events) == 1 + 3 * 100 + 1
