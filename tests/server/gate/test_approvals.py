"""The queue, a host's callback, and grants."""

import time

import anyio
import pytest

from harness_bridge import Answer, Scope
from tests.support.approvals import Person, harness, meanwhile, pending_id, waiting

WRITE = {"path": "a.txt", "content": "one\n"}
EDIT = {"edits": [{"path": "a.txt", "old": "one", "new": "two"}]}
BRIEF = {"approver": "queue", "call_budget": 0.3}


async def test_a_second_process_approves_the_waiting_call(project):
    async with project.stdio_agent("--approvals", "queue") as agent:
        async with meanwhile(agent.ok("fs_write", **WRITE)) as call:
            (request,) = await waiting(project)
            assert request.keys() >= {"id", "kind", "run", "tool", "summary", "preview"}
            assert (request["kind"], request["tool"]) == ("approval", "fs_write")
            assert "+one" in request["preview"]
            assert project.tree() == {}
            await harness(project, "approve", request["id"])
            await call
        assert "No request" in project.harness("approve", request["id"], exits=1).stderr
    assert project.read("a.txt") == "one\n"
    (logged,) = project.json("log")
    assert (logged["decision"], logged["approver"], logged["outcome"]) == ("ask", "queue", "ok")


async def test_an_approval_serves_the_repeated_call_once_and_no_other(project):
    async with project.agent("ask", **BRIEF) as agent:
        first = pending_id(await agent.fails("approval_pending", "fs_write", **WRITE))
        assert first == pending_id(await agent.fails("approval_pending", "fs_write", **WRITE))
        project.harness("approve", first)
        await agent.fails("approval_pending", "fs_write", path="a.txt", content="other\n")
        await agent.fails("approval_pending", "fs_write", path="b.txt", content="one\n")
        async with project.agent("ask", **BRIEF) as other_run:
            await other_run.fails("approval_pending", "fs_write", **WRITE)
        assert project.tree() == {}
        await agent.ok("fs_write", **WRITE)
        (project.root / "a.txt").unlink()
        assert first != pending_id(await agent.fails("approval_pending", "fs_write", **WRITE))
    assert project.tree() == {}
    assert project.json("approvals") == []


async def test_an_expired_approval_writes_nothing(project, monkeypatch):
    async with project.agent("ask", **BRIEF) as agent:
        project.harness(
            "approve", pending_id(await agent.fails("approval_pending", "fs_write", **WRITE))
        )
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 601)
        await agent.fails("approval_pending", "fs_write", **WRITE)
    assert project.tree() == {}


async def test_an_approval_given_after_the_file_changed_writes_nothing(project):
    project.write({"a.txt": "one\n"})

    async def edits_then_approves(request):
        project.write({"a.txt": "one\nmine\n"})
        return Answer.allow()

    async with project.agent("ask", approver=edits_then_approves) as agent:
        await agent.ok("fs_read", path="a.txt")
        await agent.fails("stale", "fs_edit", **EDIT)
    async with project.agent("ask", **BRIEF) as agent:
        await agent.ok("fs_read", path="a.txt")
        request = pending_id(await agent.fails("approval_pending", "fs_edit", **EDIT))
        project.write({"a.txt": "one\nmine too\n"})
        project.harness("approve", request)
        await agent.ok("fs_read", path="a.txt")
        await agent.fails("approval_pending", "fs_edit", **EDIT)
    assert project.read("a.txt") == "one\nmine too\n"


async def test_denials_and_answers_reach_the_model_and_are_not_confused(project):
    async with project.agent("ask", **BRIEF) as agent:
        approval = pending_id(await agent.fails("approval_pending", "fs_write", **WRITE))
        question = pending_id(await agent.fails("approval_pending", "user_ask", question="Which?"))
        assert "is an approval" in project.harness("answer", approval, "no", exits=2).stderr
        assert "is a question" in project.harness("approve", question, exits=2).stderr
        project.harness("deny", approval, "--reason", "Use b.txt.")
        project.harness("answer", question, "The blue one.")
        assert "Use b.txt." in await agent.fails("denied", "fs_write", **WRITE)
        assert "The blue one." in await agent.ok("user_ask", question="Which?")
    assert project.tree() == {}


async def test_two_equal_calls_at_once_get_a_request_each(project):
    async with (
        project.agent("ask", approver="queue") as agent,
        meanwhile(agent.call("user_ask", question="Which?")) as one,
        meanwhile(agent.call("user_ask", question="Which?")) as other,
    ):
        for request, text in zip(await waiting(project, 2), ("red", "blue"), strict=True):
            await harness(project, "answer", request["id"], text)
        assert {(await call).split()[-1] for call in (one, other)} == {"red", "blue"}


@pytest.mark.parametrize(
    "answer",
    [True, "yes", Answer(approved="no"), Answer.reply("no"), Answer.allow("ever"), ValueError()],
    ids=repr,
)
async def test_anything_but_a_proper_yes_is_a_denial(project, answer):
    async def approver(request):
        if isinstance(answer, Exception):
            raise answer
        return answer

    async with project.agent("ask", approver=approver) as agent:
        await agent.fails("denied", "fs_write", **WRITE)
    assert project.tree() == {}


async def test_an_approver_is_cancelled_when_the_answer_comes_from_elsewhere(project):
    cancelled = []

    async def dawdles(request):
        try:
            await harness(project, "deny", request.id)
            await anyio.sleep_forever()
        finally:
            cancelled.append(request.tool)

    async with project.agent("ask", approver=dawdles) as agent:
        await agent.fails("denied", "fs_write", **WRITE)
    assert cancelled == ["fs_write"]


async def test_a_grant_holds_for_its_span_path_and_scope_until_revoked(project):
    async def write(agent, path):
        (project.root / path).unlink(missing_ok=True)
        await agent.call("fs_write", path=path, content="x")
        return not agent.failed

    person = Person(Answer.allow("run"), Answer.allow("always"))
    async with project.agent("ask", approver=person) as agent:
        assert [await write(agent, path) for path in "ababc"] == [True] * 4 + [False]
    assert [request.remembers for request in person.requests] == [(f"write {p}",) for p in "abc"]
    async with project.agent("ask", scope=Scope(tenant="other")) as agent:
        assert not await write(agent, "b")
    async with project.agent("read-only") as agent:
        assert not await write(agent, "b")
    async with project.agent("ask") as agent:
        assert [await write(agent, path) for path in "ab"] == [False, True]
        (always,) = [grant for grant in project.json("grants") if grant["run"] is None]
        assert "Revoked: write b" in project.harness("grants", "revoke", always["id"]).stdout
        assert not await write(agent, "b")
    project.harness("grants", "revoke", always["id"], exits=1)


async def test_a_folder_grant_stops_at_the_guards(project):
    async with project.agent("ask", **BRIEF) as agent:
        text = await agent.fails("approval_pending", "fs_write", path="src/a", content="")
        project.harness("approve", pending_id(text), "--for", "always", "--folder")
        await agent.ok("fs_write", path="src/a", content="")
        await agent.ok("fs_write", path="src/deep/b", content="")
        await agent.fails("approval_pending", "fs_write", path="src2/a", content="")
        text = await agent.fails("approval_pending", "fs_write", path="src/.mcp.json", content="")
        refused = project.harness("approve", pending_id(text), "--for", "run", exits=1)
        assert "only be approved once" in refused.stderr
    assert "write src/" in project.harness("grants").stdout


async def test_a_guard_is_never_remembered_whatever_the_host_answers(project):
    person = Person(Answer.allow("always", folder=True))
    async with project.agent("coding", approver=person) as agent:
        await agent.ok("fs_write", path=".vscode/tasks.json", content="{}")
    assert project.json("grants") == []


async def test_a_search_is_not_remembered_since_a_grant_would_hide_its_results(project):
    project.write({"src/a.txt": "needle\n"})
    person = Person(Answer.allow("run"), Answer.allow())
    async with project.agent(project.policy("defaults.read = 'ask'"), approver=person) as agent:
        for _ in range(2):
            assert "src/a.txt" in await agent.ok("fs_search", pattern="needle", path="src")
    assert [request.remembers for request in person.requests] == [(), ()]
