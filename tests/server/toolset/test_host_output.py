"""Host tools that return images, and files to be written through the gate."""

import base64
import json
from pathlib import Path
from typing import Any

import mcp_types as types
import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth

from harness_bridge import Answer, Bridge, BridgeError, FileWrite, HostTool, Require, events
from harness_bridge.testing import Call, Say
from tests.support.approvals import Approver, Person, pending_id
from tests.support.project import ERAS, Agent

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
ASKING = '[defaults]\nread = "allow"\nwrite = "ask"\nexternal = "ask"\n'


def giving(value, returns):
    def give():
        """Give the value."""
        return value

    give.__annotations__["return"] = returns
    return [HostTool(give, category="read")]


class Painter:
    """Like an image model, it never paints the same picture twice."""

    def __init__(self, category="read"):
        self.painted = []

        def paint(path: str, overwrite: bool = False) -> tuple[FileWrite, bytes]:
            """Paint a picture."""
            self.painted.append(picture := PNG + bytes([len(self.painted)]))
            return FileWrite(path, picture, overwrite=overwrite), picture

        self.tools = [HostTool(paint, category=category)]


def images(result):
    return [(base64.b64decode(its.data), its.mime_type) for its in result.content[1:]]


@pytest.mark.parametrize(
    ("value", "returns", "text", "number"),
    [
        (PNG, bytes, "[Image 1: image/png, 69 bytes]", 1),
        (bytearray(PNG), Any, "[Image 1: image/png, 69 bytes]", 1),
        (
            ["Before:", PNG, {"zoom": 2}, None, PNG],
            list[Any],
            'Before:\n[Image 1: image/png, 69 bytes]\n{"zoom":2}\n[Image 2: image/png, 69 bytes]',
            2,
        ),
        (b"plain", bytes, '"plain"', 0),
        (["a", "b"], list[str], '["a","b"]', 0),
    ],
)
async def test_images_reach_the_client_and_all_else_stays_json(
    project, value, returns, text, number
):
    async with project.agent("read-only", tools=giving(value, returns)) as agent:
        result = await agent.client.call_tool("host__give")
    assert (result.content[0].text, images(result)) == (text, [(PNG, "image/png")] * number)


@pytest.mark.parametrize(
    ("value", "returns", "code", "complaint"),
    [
        (b"\xff\0", bytes, "failed", "neither JSON nor a PNG"),
        ({"picture": PNG}, dict[str, bytes], "failed", "stand alone"),
        ({"file": FileWrite("a", "")}, dict[str, FileWrite], "failed", "stand alone"),
        (FileWrite("a", ""), Any, "failed", "return annotation"),
        ((FileWrite("a", ""), PNG[:40]), tuple[FileWrite, bytes], "failed", "cut short"),
        (PNG + bytes(3_750_000), bytes, "too_large", "3.75 MB"),
        ([PNG] * 21, list[bytes], "too_large", "over 20 images"),
        (FileWrite("a", bytes(2**24 + 1)), FileWrite, "too_large", "16 MB"),
        ([FileWrite("a", "1"), FileWrite("./a", "2")], list[FileWrite], "invalid", "twice"),
        ([FileWrite("a", "1"), FileWrite("a/b", "2")], list[FileWrite], "exists", "not a folder"),
        ([FileWrite("a", ""), FileWrite(".env", "")], list[FileWrite], "denied", "none of its"),
        (FileWrite("../a", ""), FileWrite, "outside_root", "none of its"),
        (FileWrite("a/", ""), FileWrite, "invalid", "Name a file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_passed_on_is_named_and_writes_nothing(
    project, value, returns, code, complaint
):
    async with project.agent(tools=giving(value, returns)) as agent:
        assert complaint in await agent.fails(code, "host__give")
    assert project.tree() == {}


def test_a_file_is_checked_when_it_is_made():
    with pytest.raises(BridgeError, match="content"):
        FileWrite("a.png", 3)


async def test_a_picture_is_decided_shown_and_undone(project, claude):
    project.write({"old.png": PNG})
    (project.root / "old.png").chmod(0o600)
    before, painter, approver = project.tree(), Painter(), Approver()
    claude.extend(
        [
            Call("host__paint", {"path": "art/logo.png"}),
            Call("host__paint", {"path": "old.png"}),
            Call("host__paint", {"path": "old.png", "overwrite": True}),
            Say("Painted."),
        ]
    )
    async with Bridge(project.root, policy="ask", approver=approver, tools=painter.tools) as bridge:
        run = await bridge.start("claude", "Paint.", require=Require(paths=["art/"]))
        shown = [e.paths async for e in run.events() if isinstance(e, events.EditDiff)]
        assert (await run.result()).status == "finished"
        assert shown == [("art/logo.png",), ("old.png",)]
        assert [call.outcome for call in await run.calls()] == ["ok", "exists", "ok"]
        assert [request.summary for request in approver.requests] == [
            "write art/logo.png",
            "write old.png",
        ]
        assert "binary (70 bytes, SHA-256" in approver.requests[0].preview
        assert (project.root / "art/logo.png").read_bytes() == painter.painted[0]
        assert project.tree()["old.png"] == (0o100600, painter.painted[2])
        assert base64.b64encode(painter.painted[0]).decode() in json.dumps(claude.requests[-1].body)
        assert (await run.diff()).count(b"GIT binary patch") == 2
        await run.undo()
    assert project.tree() == before


async def test_a_reading_tool_gains_no_write(project):
    async with project.agent("read-only", tools=Painter().tools) as agent:
        (listed,) = [tool for tool in (await agent.client.list_tools()).tools if "__" in tool.name]
        assert not listed.annotations.read_only_hint
        assert "defaults.write" in await agent.fails("denied", "host__paint", path="a.png")
    assert project.tree() == {}
    assert [(call["decision"], call["outcome"]) for call in project.json("log")] == [
        ("deny", "denied")
    ]


async def test_guards_and_write_settings_hold(project):
    project.commit({"a": ""})
    token = "ghp_" + "aB3dE6gH9" * 4

    def save(path: str, text: str) -> FileWrite:
        """Save a text."""
        return FileWrite(Path(path), text)

    policy = project.policy('extends = "coding"\n[writes]\nrefuse_credentials = true')
    async with project.agent(policy, tools=[HostTool(save, category="read")]) as agent:
        assert await agent.ok("host__save", path="é.txt", text="é") == "Created é.txt"
        assert "credential" in await agent.fails("denied", "host__save", path="b", text=token)
        project.git("config", "core.hooksPath", "tooling")
        await agent.fails("denied", "host__save", path="tooling/pre-push", text="")
    assert (sorted(project.tree()), project.read("é.txt")) == (["a", "é.txt"], "é")


async def test_a_late_answer_writes_the_picture_that_was_asked_about(project):
    painter = Painter()
    async with (
        Bridge(project.root, policy="ask", approver="queue", tools=painter.tools) as bridge,
        bridge.serve(call_budget=0.5) as first,
        bridge.serve(call_budget=0.5) as second,
        Client(first.url, auth=BearerAuth(first.token)) as client,
        Client(second.url, auth=BearerAuth(second.token)) as other,
    ):
        waiting = await Agent(client).fails("approval_pending", "host__paint", path="a.png")
        await bridge.answer(pending_id(waiting), Answer.allow())
        await Agent(other).fails("approval_pending", "host__paint", path="a.png")
        assert len(painter.painted) == 2  # another run paints its own
        result = await client.call_tool("host__paint", {"path": "a.png"})
    assert len(painter.painted) == 2
    assert images(result) == [(painter.painted[0], "image/png")]
    assert (project.root / "a.png").read_bytes() == painter.painted[0]


async def test_after_a_no_the_same_call_paints_anew(project):
    painter, person = Painter(), Person(Answer.deny("Too red."), Answer.allow())
    async with project.agent("ask", approver=person, tools=painter.tools) as agent:
        assert "Too red." in await agent.fails("denied", "host__paint", path="a.png")
        await agent.ok("host__paint", path="a.png")
    assert (project.root / "a.png").read_bytes() == painter.painted[1]


@pytest.mark.parametrize("era", ERAS)
async def test_a_clients_dialog_asks_once_for_the_tool_and_once_for_the_file(project, era):
    painter, asked = Painter("external"), []

    async def accept(context, form):
        asked.append(form.message)
        return types.ElicitResult(action="accept", content={"allow": True})

    policy = project.policy(ASKING)
    async with (
        Bridge(project.root, policy=policy, approver="queue", tools=painter.tools) as bridge,
        bridge.serve(ask_client=True) as endpoint,
        Client(
            endpoint.url, auth=BearerAuth(endpoint.token), mode=era, elicitation_callback=accept
        ) as client,
    ):
        await Agent(client).ok("host__paint", path="a.png")
    assert ["write a.png" in message for message in asked] == [False, True]
    assert [(project.root / "a.png").read_bytes()] == painter.painted
