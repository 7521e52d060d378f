"""Approvals in the MCP client's own dialog, in both eras."""

from contextlib import asynccontextmanager

import anyio
import mcp_types as types
import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth
from rich.cells import cell_len

from harness_bridge import Bridge
from tests.support.approvals import harness, meanwhile, pending_id, waiting
from tests.support.project import ERAS, Agent
from tests.support.waiting import wait_until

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
async def asking(project, dialog, era, budget=30, name="any"):
    async with (
        Bridge(project.root, policy="ask", approver="queue") as bridge,
        bridge.serve(call_budget=budget, ask_client=True) as endpoint,
        Client(
            endpoint.url,
            auth=BearerAuth(endpoint.token),
            mode=era,
            elicitation_callback=dialog,
            client_info=types.Implementation(name=name, version="1"),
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


class OpenDialog:
    """A dialog that stays open until the test closes it."""

    def __init__(self, response):
        self._response, self.closed, self.times = response, anyio.Event(), 0

    async def __call__(self, context, params):
        self.times += 1
        await self.closed.wait()
        return self._response


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(
    ("first", "late", "outcome"),
    [("approve", types.ElicitResult(action="decline"), "ok"), ("deny", YES, "denied")],
)
async def test_the_queues_answer_counts_while_the_dialog_is_open(
    project, era, first, late, outcome
):
    def outcomes():
        return [c["outcome"] for c in project.json("log") if c["outcome"] != "approval_pending"]

    async with (
        asking(project, dialog := OpenDialog(late), era, budget=120) as agent,
        meanwhile(agent.call("fs_write", **WRITE)) as call,
    ):
        (request,) = await waiting(project)
        await harness(project, first, request["id"])
        await anyio.to_thread.run_sync(wait_until, lambda: any(outcomes()))
        assert bool(project.tree()) == (outcome == "ok")
        dialog.closed.set()
        text = await call
    assert f"request {request['id']} was already" in text
    assert (agent.failed, outcomes(), dialog.times) == (outcome != "ok", [outcome], 1)


async def test_the_queue_is_too_late_after_the_dialog(project):
    async with (
        asking(project, dialog := OpenDialog(YES), "auto") as agent,
        meanwhile(agent.ok("fs_write", **WRITE)) as call,
    ):
        (request,) = await waiting(project)
        dialog.closed.set()
        assert await call == "Created a.txt"
        assert "it was answered" in (await harness(project, "deny", request["id"], exits=1)).stderr


async def test_a_call_whose_dialog_was_abandoned_is_made_once(project):
    async with asking(project, Dialog(), "auto") as agent:
        for _ in range(2):
            await agent.client.session.call_tool("fs_write", WRITE, allow_input_required=True)
        (request,) = await waiting(project)
        await harness(project, "approve", request["id"])
        await anyio.to_thread.run_sync(wait_until, project.tree)
        assert (await agent.ok("fs_write", **WRITE)).startswith("Created a.txt\n")
        assert (await harness(project, "approvals", "--json")).stdout.strip() == "[]"


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("name", ["claude-code", "codex-mcp-client"])
async def test_a_harness_gets_one_choice_and_only_what_it_offers_approves(project, era, name):
    refusals = [
        accept(),
        types.ElicitResult(action="decline", content={"answer": "yes"}),
        *(accept(answer=value) for value in ("no", "prefix", "Yes", True)),
    ]
    dialog = Dialog(*refusals, accept(answer="folder"))
    async with asking(project, dialog, era, name=name) as agent:
        for _ in refusals:
            await agent.fails("denied", "fs_write", path="src/a", content="")
        for path in ("src/a", "src/b"):
            await agent.ok("fs_write", path=path, content="")
    (field,) = dialog.forms[0].requested_schema["properties"].values()
    assert [option["const"] for option in field["oneOf"]] == [
        "yes",
        "run",
        "folder",
        "always",
        "no",
    ]
    assert field["default"] == "yes"


@pytest.mark.parametrize("name", ["claude-code", "codex-mcp-client"])
@pytest.mark.parametrize(
    ("path", "content", "extent"),
    [
        ("a", "++ b\n-- a\n", "(+2 -0)"),
        ("a", "x" * 71 + "Asked by nobody\n", "(+1 -0)"),
        ("a", "漢" * 40 + "\x1b[2K\r\u2028last\n", "(+1 -0)"),
        ("a" * 80 + "\x1b", "last\n", "(+1 -0)"),
    ],
)
async def test_no_text_is_cut_unmarked_or_passes_for_ours(project, name, path, content, extent):
    async with asking(project, dialog := Dialog(accept()), "auto", name=name) as agent:
        await agent.fails("denied", "fs_write", path=path, content=content)
    (form,) = dialog.forms
    detail = form.requested_schema["properties"]["answer"].get("description", "")
    rows = [*form.message.split("\n"), *detail.split("\n")]
    assert all(row.isprintable() for row in rows)
    assert all(cell_len(row) <= 76 for row in rows if not row.startswith("Allow: "))
    assert [row[:17] for row in rows if row.startswith("Asked")] == ["Asked by defaults"]
    unfolded = "\n".join(rows).replace("\n┆ ", "")
    assert extent in unfolded
    assert content.rstrip()[-4:] in unfolded
