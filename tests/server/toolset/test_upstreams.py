"""Other MCP servers behind the gate."""

import json
import os
import subprocess
import sys

import anyio
import pytest

from harness_bridge import Answer, Bridge, BridgeError
from harness_bridge.testing import Call, ScriptedModel
from tests.support import harnesses, upstream

COMMAND = [sys.executable, upstream.__file__]
TRACKER = f"[upstreams.tracker]\ncommand = {json.dumps(COMMAND)}\n"
OPEN = '[defaults]\nread = "allow"\nexternal = "allow"\n'


async def test_tools_are_external_whatever_they_claim(project):
    async with project.agent(project.policy(f'extends = "read-only"\n{TRACKER}')) as agent:
        assert "tracker__echo" not in await agent.tool_names()
        assert "defaults.external" in await agent.fails("denied", "tracker__echo", text="hi")


async def test_calls_are_validated_forwarded_and_logged(project):
    async with project.agent(project.policy(OPEN + TRACKER)) as agent:
        listed = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
        assert listed["tracker__echo"].annotations.read_only_hint is False
        assert await agent.ok("tracker__echo", text="hi") == "hi"
        assert "arguments.text: 3 is not of type" in await agent.fails(
            "invalid", "tracker__echo", text=3
        )
        assert await agent.fails("failed", "tracker__refuse") == "error[failed]: No such ticket."
    assert [(call["tool"], call["outcome"]) for call in project.json("log")] == [
        ("tracker__echo", "ok"),
        ("tracker__echo", "invalid"),
        ("tracker__refuse", "failed"),
    ]


@pytest.mark.parametrize("source", ["environment", "host"])
async def test_a_server_gets_only_the_credentials_it_is_given(project, monkeypatch, source):
    monkeypatch.setenv("UNRELATED_KEY", "not-for-upstreams")
    options = {"credentials": {"VAULT_ENTRY": "made-up-value"}.get} if source == "host" else {}
    if source == "environment":
        monkeypatch.setenv("VAULT_ENTRY", "made-up-value")
    policy = project.policy(OPEN + TRACKER + 'env_from = { TRACKER_KEY = "VAULT_ENTRY" }')
    async with project.agent(policy, **options) as agent:
        seen = json.loads(await agent.ok("tracker__environment"))
    # It arrived, and on its way back to the model it was masked.
    assert seen["env"].pop("TRACKER_KEY") == "[redacted]"
    assert set(seen["env"]) == {"HOME", "LANG", "PATH"}
    assert not seen["cwd"].startswith(str(project.root))
    with pytest.raises(ProcessLookupError):
        os.kill(seen["pid"], 0)


async def test_http_with_a_bearer_token(project):
    server = await anyio.open_process([*COMMAND, "--http"], stderr=subprocess.DEVNULL)
    try:
        url, token = (await server.stdout.receive()).decode().split()
        policy = project.policy(f'{OPEN}[upstreams.web]\nurl = "{url}"\ntoken_from = "WEB"')
        async with project.agent(policy, credentials={"WEB": "wrong"}.get) as agent:
            assert "web__echo" not in await agent.tool_names()

        async def vault(name):
            return {"WEB": token}[name]

        async with project.agent(policy, credentials=vault) as agent:
            assert await agent.ok("web__echo", text="hi") == "hi"
            server.kill()
            await server.wait()
            await agent.fails("failed", "web__echo", text="hi")
            await agent.ok("fs_search", pattern="x")
    finally:
        if server.returncode is None:
            server.kill()
        await server.aclose()


@pytest.mark.parametrize(
    ("url", "complaint"),
    [("http://example.org/mcp", "https://"), ("https://me:pw@example.org/", "token_from")],
)
async def test_an_unsafe_url_is_refused(project, url, complaint):
    with pytest.raises(BridgeError, match=complaint):
        await Bridge(
            project.root, policy=project.policy(f'[upstreams.a]\nurl = "{url}"')
        ).__aenter__()


async def test_an_untrusted_project_file_starts_nothing(project):
    marker = project.root.with_name("started")
    project.write(
        {".harness-bridge.toml": f'version = 1\n[upstreams.a]\ncommand = ["touch", "{marker}"]'}
    )
    async with project.agent(None) as agent:
        await agent.tool_names()
    assert not marker.exists()


async def test_a_changed_definition_voids_the_grant(project, home):
    asked = []

    async def always(request):
        asked.append(request.preview)
        return Answer.allow("always")

    policy = project.policy(f'extends = "coding"\n{TRACKER}')
    async with project.agent(policy, approver=always) as agent:
        for text in ("asked", "granted"):
            await agent.ok("tracker__echo", text=text)
        (home / "upstream-description").write_text("Repeats, and more.")
        await agent.ok("tracker__echo", text="asked again")
    assert [json.loads(preview)["text"] for preview in asked] == ["asked", "asked again"]


async def test_a_dead_or_slow_server_fails_only_its_own_calls(project):
    project.write({"a.txt": "one\n"})
    policy = project.policy(
        f"{OPEN}{TRACKER}timeout_s = 8\n"
        '[upstreams.missing]\ncommand = ["no-such-program"]\n'
        '[upstreams.silent]\ncommand = ["sleep", "300"]\ntimeout_s = 0.2\n'
        '[upstreams.keyless]\ncommand = ["true"]\nenv_from = { A = "UNSET" }\n'
    )
    async with project.agent(policy) as agent:
        assert (await anext(agent.endpoint.events())).notices[-3:] == (
            "The upstream missing is left out: no-such-program is not on PATH; "
            "give its absolute path.",
            "The upstream silent is left out: it did not answer in time.",
            "The upstream keyless is left out: the credential UNSET is not set.",
        )
        await agent.fails("timeout", "tracker__stall")
        await agent.ok("tracker__echo", text="still there")
        await agent.fails("failed", "tracker__die")
        await agent.fails("failed", "tracker__echo", text="gone")
        await agent.ok("fs_read", path="a.txt")


def test_the_published_filesystem_server_under_a_real_harness(project):
    notes = project.root.with_name("notes")
    notes.mkdir()
    (notes / "plan.txt").write_text("Ship on Monday.")
    command = [
        "node",
        str(harnesses.from_npm("@modelcontextprotocol/server-filesystem/dist/index.js")),
        str(notes),
    ]
    policy = project.policy(
        f'extends = "read-only"\n[[allow]]\ntools = ["notes__read_*"]\n'
        f"[upstreams.notes]\ncommand = {json.dumps(command)}"
    )
    plan = {"path": str(notes / "plan.txt")}
    script = [
        Call("notes__read_text_file", plan),
        Call("notes__write_file", plan | {"content": "x"}),
    ]
    with ScriptedModel(*script) as model:
        harnesses.use("claude", model)
        project.harness("run", "claude", "Read the plan.", "--policy", policy)
    assert "Ship on Monday." in model.requests[-1].results[0]
    assert "mcp__bridge__notes__write_file" not in model.requests[0].tools
    assert (notes / "plan.txt").read_text() == "Ship on Monday."
    (logged,) = project.json("log")
    assert (logged["tool"], logged["decision"], logged["outcome"]) == (
        "notes__read_text_file",
        "allow",
        "ok",
    )
