"""A host's own functions, questions to the user, and checks after an edit."""

import functools
import json
import time
from typing import Annotated

import anyio
import pytest
from pydantic import BaseModel, Field

from harness_bridge import Answer, Bridge, BridgeError, HostTool, Scope, ToolError, events


class Ticket(BaseModel):
    number: int
    title: str


async def ticket(
    number: Annotated[int, Field(description="From 1.")], schema: str = "v1"
) -> Ticket:
    """Look up a ticket."""
    match number:
        case 0:
            raise ToolError("not_found", "Tickets count from 1.")
        case 1:
            raise RuntimeError("the database password is hunter2")
        case 2:
            return {"number": "two"}
        case 3:
            await anyio.sleep_forever()
    return Ticket(number=number, title=f"Totals are wrong ({schema})")


def deploy(stage: str) -> str:
    """Deploy the shop."""
    time.sleep(0.01)
    return f"Deployed to {stage}."


TOOLS = [HostTool(ticket, namespace="tracker", category="read", timeout=0.2), HostTool(deploy)]


async def test_a_typed_function_becomes_a_tool(project):
    async with project.agent("read-only", tools=TOOLS) as agent:
        (listed,) = [tool for tool in (await agent.client.list_tools()).tools if "__" in tool.name]
        assert (listed.name, listed.description) == ("tracker__ticket", "Look up a ticket.")
        assert listed.input_schema == {
            "type": "object",
            "properties": {
                "number": {"type": "integer", "description": "From 1."},
                "schema": {"type": "string"},
            },
            "required": ["number"],
            "additionalProperties": False,
        }
        found = await agent.ok("tracker__ticket", number=7, schema="v2")
        assert json.loads(found) == {"number": 7, "title": "Totals are wrong (v2)"}
        assert "number: Input should be" in await agent.fails(
            "invalid", "tracker__ticket", number="x"
        )
        assert "count from 1" in await agent.fails("not_found", "tracker__ticket", number=0)
        assert "hunter2" not in await agent.fails("failed", "tracker__ticket", number=1)
        assert "faulty value" in await agent.fails("failed", "tracker__ticket", number=2)
        await agent.fails("timeout", "tracker__ticket", number=3)
        await agent.fails("denied", "host__deploy", stage="production")


def undocumented(a: int) -> int:
    return a


def untyped(a) -> int:
    """Has no annotation."""


def opaque(a: anyio.Lock) -> int:
    """Takes what JSON cannot hold."""


@pytest.mark.parametrize(
    ("function", "options", "complaint"),
    [
        (undocumented, {}, "no docstring"),
        (untyped, {}, "annotated parameter"),
        (opaque, {}, "cannot be used for JSON"),
        (lambda: 1, {}, "cannot name a tool"),
        (deploy, {"namespace": "My Tools"}, "cannot name a tool"),
        (deploy, {"category": "admin"}, "category must be one of"),
    ],
)
def test_a_function_that_cannot_be_a_tool_says_why(function, options, complaint):
    with pytest.raises(BridgeError, match=complaint):
        HostTool(function, **options)


async def test_two_tools_cannot_share_a_name(project):
    with pytest.raises(BridgeError, match="clashes"):
        await Bridge(project.root, tools=[HostTool(deploy)] * 2).__aenter__()


async def test_grants_never_cross_a_scope(project):
    asked = []
    for tenant in ("north", "north", "south"):

        async def always(request, tenant=tenant):
            asked.append(tenant)
            return Answer.allow("always", by=f"an admin of {tenant}")

        async with project.agent(tools=TOOLS, approver=always, scope=Scope(tenant=tenant)) as agent:
            assert await agent.ok("host__deploy", stage="test") == "Deployed to test."
    assert asked == ["north", "south"]
    (call,) = project.json("log")
    assert (call["scope"], call["approver"]) == ({"tenant": "south"}, "an admin of south")


@pytest.mark.parametrize("answer", [True, "yes", RuntimeError("down")])
async def test_anything_but_an_answer_is_a_denial(project, answer):
    async def approver(request):
        if isinstance(answer, Exception):
            raise answer
        return answer

    async with project.agent("ask", approver=approver) as agent:
        await agent.fails("denied", "fs_write", path="a.txt", content="x")
    assert project.tree() == {}


async def test_a_question_reaches_the_host(project):
    async def approver(request):
        assert (request.kind, request.summary) == ("question", "Tabs or spaces?")
        return Answer.reply(request.choices[1])

    async with project.agent(approver=approver) as agent:
        text = await agent.ok("user_ask", question="Tabs or spaces?", choices=["tabs", "spaces"])
    assert text == "The user answers: spaces"
    assert events.QuestionAsked in {type(event) async for event in agent.endpoint.events()}


async def test_a_question_reaches_the_queue(project):
    async with project.agent(approver="queue", call_budget=0.1) as agent:
        pending = await agent.fails("approval_pending", "user_ask", question="Which port?")
        (request,) = project.json("approvals")
        assert f"harness answer {request['id']} TEXT" in pending
        project.harness("answer", request["id"], "8080")
        assert await agent.ok("user_ask", question="Which port?") == "The user answers: 8080"


async def test_nobody_to_ask_means_no_such_tool(project):
    async with project.agent() as agent:
        assert "user_ask" not in await agent.tool_names()


AFTER_EDIT = """extends = "ask"
[defaults]
write = "allow"
[[allow]]
commands = ["python -B check.py ..."]
[[after_edit]]
paths = ["**/*.py"]
command = "python -B check.py {paths}"
[[after_edit]]
paths = ["*.sh"]
command = "touch ran-unasked"
"""


async def test_checks_after_an_edit_pass_the_gate(project):
    project.write(
        {"check.py": "import ast, sys\nfor p in sys.argv[1:]: ast.parse(open(p).read(), p)\n"}
    )
    async with project.agent(project.policy(AFTER_EDIT)) as agent:
        assert "After the edit" not in await agent.ok("fs_write", path="a.txt", content="(")
        good = await agent.ok("fs_write", path="-good.py", content="a = 1\n")
        bad = await agent.ok("fs_write", path="src/bad.py", content="a = (\n")
        refused = await agent.ok("fs_write", path="a.sh", content="")
    assert good.endswith("After the edit, `python -B check.py ./-good.py` passed.")
    assert "`python -B check.py src/bad.py` did not pass" in bad
    assert "SyntaxError" in bad
    assert "error[denied]" in refused
    assert project.read("src/bad.py") == "a = (\n"
    assert not (project.root / "ran-unasked").exists()
    checks = [e async for e in agent.endpoint.events() if isinstance(e, events.CheckFinished)]
    assert [(check.call, check.passed) for check in checks] == [(3, True), (5, False), (7, False)]


async def test_a_field_as_default_is_a_limit_and_a_decorator_may_hide_async(project):
    async def refund(cents: int = Field(gt=0), note: str = Field("none", max_length=4)) -> str:
        """Refund an order."""
        return f"{cents} {note}"

    @functools.wraps(refund)
    def traced(**arguments):
        return refund(**arguments)

    async with project.agent("read-only", tools=[HostTool(traced, category="read")]) as agent:
        for wrong in ({}, {"cents": -5}, {"cents": 5, "note": "too long"}):
            await agent.fails("invalid", "host__refund", **wrong)
        assert await agent.ok("host__refund", cents=5) == "5 none"
