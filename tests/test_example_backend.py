"""examples/backend.py as a process, with two tenants on real harnesses."""

import ast
import base64
import json
import os
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx2
import pytest
import tomlkit

import harness_bridge
from harness_bridge.testing import Call, Say, ScriptedModel, Stall
from tests.support import handbook, harnesses
from tests.support.commands import needs_sandbox
from tests.support.hosts import free_port
from tests.support.project import CHECKOUT
from tests.support.waiting import wait_until

BACKEND = CHECKOUT / "examples/backend.py"


class Tenant:
    """A user of the back end, with a model of their own."""

    def __init__(self, name, model, http):
        self.name, self.model, self.http = name, model, http

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def start(self, prompt, *steps, run=None, files=None):
        self.model.extend(steps)
        form = {"prompt": prompt} | ({"run": run} if run else {})
        started = self.http.post("/turns", data=form, files=files).raise_for_status().json()
        return started["run"], started["turn"]

    def events(self, run, turn, after=0):
        path, headers = f"/runs/{run}/turns/{turn}", {"Last-Event-ID": str(after)}
        with self.http.stream("GET", path, headers=headers) as response:
            for line in response.raise_for_status().iter_lines():
                if line.startswith("data: "):
                    yield json.loads(line.removeprefix("data: "))

    def answer(self, request, action="allow", **fields):
        return self.http.post(f"/approvals/{request['id']}", json={"action": action, **fields})

    def told(self):
        return json.dumps([request.body for request in self.model.requests])


def next_of(events, kind):
    for event in events:
        if event["type"] == kind:
            return event
        assert event["type"] != "run.finished", event
    raise AssertionError(f"the stream ended without {kind}")


def refusal(response):
    return response.status_code, response.json()["code"]


def account(harness, url, key):
    if harness == "claude":
        return {"harness": harness, "env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key}}
    env = {"HARNESS_BRIDGE_MODEL_URL": f"{url}/v1", "HARNESS_BRIDGE_MODEL_KEY": key}
    return {"harness": harness, "model": "their-own", "env": env}


@pytest.fixture
def data(home, monkeypatch):
    (parent := home.with_name("srv")).mkdir()
    (parent / "beside.txt").write_text("in plain sight\n")
    # Under /tmp, the sandbox would hide all of it anyway, unless it is on PATH.
    monkeypatch.setenv("PATH", str(parent), prepend=os.pathsep)
    monkeypatch.setenv("HARNESS_BRIDGE_STATE_DIR", str(parent / "data"))
    return parent / "data"


@pytest.fixture
def tenants(data, monkeypatch):
    accounts, made, port = {}, [], free_port()
    with ExitStack() as stack:
        for name, harness in (("north", "claude"), ("south", "codex")):
            harnesses.install(harness)
            harnesses.recall_verification(harness)
            model, key = stack.enter_context(ScriptedModel()), f"{name}-key"
            accounts[name] = {"token": f"{name}-token", **account(harness, model.url, key)}
            (root := data / "projects" / name).mkdir(parents=True)
            (root / "plan.txt").write_text(f"{name}-plan\n")
            headers = {"Authorization": f"Bearer {name}-token"}
            http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=90)
            made.append(Tenant(name, model, stack.enter_context(http)))
        (data / "tenants.toml").write_text(tomlkit.dumps(accounts))
        with monkeypatch.context() as patch:
            patch.delenv("HARNESS_BRIDGE_STATE_DIR")
            yield made


@contextmanager
def serving(data, http):
    def answers():
        assert server.poll() is None
        with suppress(httpx2.TransportError):
            return http.get("/runs").is_success

    argv = [sys.executable, BACKEND, data, str(http.base_url.port)]
    with subprocess.Popen(argv, cwd=data.parent) as server:
        try:
            wait_until(answers)
            yield
        finally:
            server.terminate()


@needs_sandbox
def test_two_tenants_work_at_once_and_go_on_after_a_restart(data, tenants):
    north, south = tenants
    # Both run the same command, so that a grant for one would fit the other.
    files = "../../../beside.txt ../../tenants.toml ../*/plan.txt"
    look = Call("cmd_run", {"argv": ["sh", "-c", f"env; cat {files}"]})
    note = Call("project_remember", {"text": "north-note"})
    write = Call("fs_write", {"path": "new.txt", "content": "north-work\n"})
    screenshot = {"files": ("shot.png", base64.b64decode(handbook.LOGO))}

    with serving(data, north.http), ExitStack() as streams:
        ours, _ = north.start("north-task", look, note, write, Say("Made."), files=screenshot)
        theirs, _ = south.start("south-task", Stall())
        stream = streams.enter_context(closing(north.events(ours, 1)))
        assert next_of(stream, "run.started")["attachments"] == ["shot.png"]
        asked = next_of(stream, "approval.requested")
        wait_until(lambda: south.model.requests)
        assert [[its["status"] for its in t.get("/runs")] for t in tenants] == [["running"]] * 2

        assert [its["argv"] for its in north.get("/approvals")] == [look.arguments["argv"]]
        assert south.get("/approvals") == []
        assert refusal(south.answer(asked)) == (409, "not_pending")
        for attempt in (
            south.http.get(f"/runs/{ours}/turns/1"),
            south.http.get(f"/runs/{ours}/diff"),
            south.http.post(f"/runs/{ours}/stop"),
            south.http.post("/turns", data={"prompt": "Go on.", "run": ours}),
            north.http.get(f"/runs/{ours}/turns/2"),
        ):
            assert refusal(attempt) == (404, "not_found")
        early = north.http.post("/turns", data={"prompt": "More.", "run": ours})
        assert refusal(early) == (409, "busy")
        binary = north.http.post("/turns", data={"prompt": "See."}, files={"files": b"\0\1\0\0\2"})
        assert refusal(binary) == (422, "invalid")
        assert north.http.get("/runs", headers={"Authorization": "Bearer x"}).status_code == 401

        assert north.answer(asked, span="always").status_code == 204
        assert north.answer(next_of(stream, "approval.requested")).status_code == 204
        end = next_of(stream, "run.finished")
        assert (end["status"], end["changed_files"]) == ("finished", ["new.txt"])
        first_turn = list(north.events(ours, 1))

        # Stop and continue: south's model has not said a word yet.
        assert south.http.post(f"/runs/{theirs}/stop").json()["status"] == "cancelled"
        assert south.start("south-again", look, Say("Looked."), run=theirs) == (theirs, 2)
        stream = streams.enter_context(closing(south.events(theirs, 2)))
        assert south.answer(next_of(stream, "approval.requested")).status_code == 204
        assert next_of(stream, "run.finished")["status"] == "finished"

        # The restart finds a turn that waits for an approval, and a stream that is open.
        north.start("north-again", Call("cmd_run", {"argv": ["date"]}), run=ours)
        stream = north.events(ours, 2)
        unanswered = next_of(stream, "approval.requested")
    stream.close()
    assert harnesses.survivors() == []

    with serving(data, north.http):
        assert list(north.events(ours, 1)) == first_turn
        assert list(north.events(ours, 1, after=3)) == first_turn[3:]
        assert list(north.events(ours, 2))[-1]["status"] == "cancelled"
        assert refusal(north.answer(unanswered)) == (409, "not_pending")
        assert "+north-work" in north.http.get(f"/runs/{ours}/diff").text

        turns = [
            north.start("north-last", look, run=ours),
            south.start("south-last", Call("fs_read", {"path": "../../tenants.toml"}), run=theirs),
        ]
        for tenant, turn in zip(tenants, turns, strict=True):  # north's grant spares it the asking
            assert next_of(tenant.events(*turn), "run.finished")["status"] == "finished"
            assert f"{tenant.name}-task" in json.dumps(tenant.model.requests[-1].body)
            assert [(r["id"], r["prompt"], r["follow_ups"]) for r in tenant.get("/runs")] == [
                (turn[0], f"{tenant.name}-task", [f"{tenant.name}-again", f"{tenant.name}-last"])
            ]
        assert "error[outside_root]" in south.model.requests[-1].results[-1]
        assert [len(tenant.get("/grants")) for tenant in tenants] == [1, 0]
        assert [[its["text"] for its in t.get("/memories")] for t in tenants] == [
            ["north-note"],
            [],
        ]
        for tenant, turn in [(tenant, tenant.start("Begin anew.")) for tenant in tenants]:
            assert next_of(tenant.events(*turn), "run.finished")["status"] == "finished"

    assert "north-note" in json.dumps(north.model.requests[-1].body)
    assert [handbook.LOGO in tenant.told() for tenant in tenants] == [True, False]
    for tenant, other in (tenants, reversed(tenants)):
        assert {request.key for request in tenant.model.requests} == {f"{tenant.name}-key"}
        assert f"{tenant.name}-plan" in tenant.told()
        assert "in plain sight" in tenant.told()
        assert f"{other.name}-" not in tenant.told()
        assert f"{tenant.name}-key" not in tenant.told()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[a]\ntoken = "hush"\nenv = { KEY = "hush" }', "a.harness"),
        ("".join(f'[{n}]\ntoken = "hush"\nharness = "codex"\nenv = {{}}\n' for n in "ab"), "twice"),
    ],
    ids=["incomplete", "shared token"],
)
def test_faulty_accounts_are_named_without_their_secrets(tmp_path, text, complaint):
    (tmp_path / "tenants.toml").write_text(text, encoding="utf-8-sig")
    done = subprocess.run([sys.executable, BACKEND, tmp_path], capture_output=True, text=True)
    assert (done.returncode, complaint in done.stderr, "hush" in done.stderr) == (1, True, False)


def test_it_uses_only_public_names():
    for node in ast.walk(ast.parse(BACKEND.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("harness_"):
            assert node.module == "harness_bridge"
            assert {name.name for name in node.names} <= set(harness_bridge.__all__)
        elif isinstance(node, ast.Import):
            assert not [name for name in node.names if name.name.startswith("harness_")]
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
