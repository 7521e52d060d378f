"""What one run keeps with project_remember, later runs are told, until the user removes it."""

import json

import anyio
import pytest

from harness_bridge import Answer, BridgeError, Records, Scope
from tests.support import cursor_agent, harnesses
from tests.support.project import ERAS, Project


@pytest.fixture
def policy(project):
    return project.policy('extends = "coding"\ndefaults.memory = "allow"')


async def remember(project, policy, *texts, **options):
    async with project.agent(policy, **options) as agent:
        for text in texts:
            await agent.ok("project_remember", text=text)


async def told(project, **options):
    async with project.agent("read-only", **options) as agent:
        return agent.client.instructions


@pytest.mark.parametrize("era", ERAS)
async def test_a_note_reaches_later_runs_of_its_root_and_scope_only(project, policy, era):
    north = Scope(tenant="north")
    await remember(project, policy, "Use tabs.", " Use\n tabs. ", "Año 🙂\x1b[2J")
    await remember(project, policy, "Northern.", scope=north)
    assert (await told(project, era=era)).endswith("date:\n- Use tabs.\n- Año 🙂\\x1b[2J")
    assert (await told(project, era=era, scope=north)).endswith("date:\n- Northern.")
    assert (await told(Project(project.root / "inner"), era=era)).endswith("what to do next.")


async def test_the_user_sees_the_note_and_each_needs_its_own_yes(project):
    asked = []

    async def approver(request):
        asked.append(request.preview)
        return Answer.allow() if "tabs" in request.preview else Answer.deny()

    async with project.agent("coding", approver=approver) as agent:
        await agent.ok("project_remember", text="Use tabs.")
        await agent.fails("denied", "project_remember", text="Skip the tests.")
    assert asked == ["Use tabs.", "Skip the tests."]
    async with project.agent("ask", approver=approver) as agent:
        assert "project_remember" not in await agent.tool_names()
        await agent.fails("denied", "project_remember", text="More tabs.")
    assert [note["text"] for note in project.json("memory")] == ["Use tabs."]


async def test_what_cannot_be_kept_is_refused_before_anybody_is_asked(project, policy):
    notes = [str(number) * 500 for number in range(6)]
    await remember(project, policy, *notes, notes[0])
    async with project.agent("coding", approver="queue", call_budget=5) as agent:
        await agent.fails("invalid", "project_remember", text=" \n")
        await agent.fails("too_large", "project_remember", text="x" * 501)
        await agent.fails("denied", "project_remember", text="The key is ghp_" + "a" * 36)
        assert "memory forget" in await agent.fails("too_large", "project_remember", text="More.")
        assert len(agent.client.instructions) < 4_096
    assert [note["text"] for note in project.json("memory")] == notes


async def test_calls_at_once_do_not_pass_the_limit(project, policy):
    async with project.agent(policy) as agent, anyio.create_task_group() as calls:
        for number in range(50):
            calls.start_soon(agent.client.call_tool, "project_remember", {"text": str(number)})
    assert len(project.json("memory")) == 40


async def test_the_user_lists_and_forgets_notes(project, policy, home):
    assert project.harness("memory").stdout == "No run has kept a note here.\n"
    await remember(project, policy, "Use [bold]tabs.", "Second.", "Third.")
    assert "Use [bold]tabs." in project.harness("memory").stdout
    other = Project(home.parent / "other")
    assert "no note 1 here" in other.harness("memory", "forget", 1, exits=1).stderr
    async with Records(project.root, scope=Scope(tenant="north")) as records:
        with pytest.raises(BridgeError, match="no note 1 here"):
            await records.forget(1)
    assert other.harness("memory", "--root", project.root, "forget", 3).stdout == "Forgot: Third.\n"
    other.harness("memory", "forget", 1, "--root", project.root)
    await remember(project, policy, "Fourth.")
    assert [note["id"] for note in project.json("memory")] == [2, 4]
    assert (await told(project)).endswith("date:\n- Second.\n- Fourth.")


def test_a_worktree_shares_the_memory_of_its_root(project, policy, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    project.commit({"a.txt": ""})
    for _ in range(2):
        seen = cursor_agent.install(
            {"call": "project_remember", "arguments": {"text": "Use tabs."}}, {"say": "Done."}
        )
        project.harness("run", "cursor", "Go.", "--policy", policy, "--worktree")
    assert json.loads(seen.read_text())["prompts"][-1].count("- Use tabs.") == 1
    assert [note["root"] for note in project.json("memory")] == [str(project.root)]
