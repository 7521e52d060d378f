"""Approvals in the MCP client's own dialog, in both eras."""

from contextlib import asynccontextmanager

import mcp_types as types
import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth

from harness_bridge import Bridge
from tests.support.approvals import pending_id
from tests.support.project import ERAS, Agent

WRITE = {"path": "a.txt", "content": "one\n"}
YES = types.ElicitResult(action="accept", content={"allow": True})


class Dialog:
    """A client's dialog, which gives these responses in order and records each form."""

    def __init__(self, *responses):
        self._responses, self.forms = list(responses), []

    async def __call__(self, context, params):
        self.forms.append(params)
        return self._responses.pop(0)


def accept(**content):
    return types.ElicitResult(action="accept", content=content)


@asynccontextmanager
async def asking(project, dialog, era, budget=30):
    async with (
        Bridge(project.root, policy="ask", approver="queue") as bridge,
        bridge.serve(call_budget=budget, ask_client=True) as endpoint,
        Client(
            endpoint.url, auth=BearerAuth(endpoint.token), mode=era, elicitation_callback=dialog
        ) as client,
    ):
        yield Agent(client)


@pytest.mark.parametrize("era", ERAS)
async def test_serve_asks_its_client_by_default(project, era):
    dialog = Dialog(accept(allow=True, remember="run"), accept(reply="Blue."))
    async with project.stdio_agent(era=era, elicitation_callback=dialog) as agent:
        await agent.ok("fs_write", path="a\x1b[2K.txt", content="one\n")
        await agent.ok("fs_write", path="a\x1b[2K.txt", content="two\n", overwrite=True)
        assert "Blue." in await agent.ok("user_ask", question="Which colour?")
    approval, question = dialog.forms
    assert "│ +one" in approval.message
    assert (
        "\x1b"
        not in approval.message + approval.requested_schema["properties"]["remember"]["description"]
    )
    assert "Which colour?" in question.message
    assert project.read("a\x1b[2K.txt") == "two\n"
    assert "client" in [call["approver"] for call in project.json("log")]


@pytest.mark.parametrize("era", ERAS)
async def test_only_an_explicit_true_approves(project, era):
    refusals = [
        types.ElicitResult(action="decline"),
        types.ElicitResult(action="decline", content={"allow": True}),
        types.ElicitResult(action="accept"),
        *(accept(allow=value) for value in (False, "no", "true", 1)),
    ]
    dialog = Dialog(*refusals, accept(allow=False, reason="Not there."))
    async with asking(project, dialog, era) as agent:
        for _ in refusals:
            assert "--approvals queue" in await agent.fails("denied", "fs_write", **WRITE)
        assert "Not there." in await agent.fails("denied", "fs_write", **WRITE)
    assert project.tree() == {}


@pytest.mark.parametrize(
    ("era", "response"),
    [
        *((era, None) for era in ERAS),
        *((era, types.ElicitResult(action="cancel")) for era in ERAS),
        ("legacy", types.ErrorData(code=-32603, message="No dialog.")),
    ],
)
async def test_a_cancel_an_error_or_no_support_falls_to_the_queue(project, era, response):
    async with asking(project, response and Dialog(response), era, budget=1) as agent:
        text = await agent.fails("approval_pending", "fs_write", **WRITE)
        project.harness("approve", pending_id(text))
        await agent.ok("fs_write", **WRITE)
    assert project.read("a.txt") == "one\n"


async def test_a_modern_answer_counts_once_and_only_for_its_own_form(project):
    async with asking(project, Dialog(), "auto") as agent:

        async def call(arguments, state):
            return await agent.client.session.call_tool(
                "fs_write",
                arguments,
                input_responses={"answer": YES},
                request_state=state,
                allow_input_required=True,
            )

        for unasked in (None, "made-up"):
            form = await call(WRITE, unasked)
            assert isinstance(form, types.InputRequiredResult)
        other = await call(WRITE | {"content": "other\n"}, form.request_state)
        assert isinstance(other, types.InputRequiredResult)
        form = await call(WRITE, form.request_state)  # that attempt used it up
        assert project.tree() == {}
        assert not (await call(WRITE, form.request_state)).is_error
        (project.root / "a.txt").unlink()
        assert isinstance(await call(WRITE, form.request_state), types.InputRequiredResult)
    assert project.tree() == {}
