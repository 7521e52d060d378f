"""run_tasks reaches the terminal and the events."""

import pytest

from harness_bridge import Records, events
from tests.support import cursor_agent, harnesses


def plan(*states):
    texts = ["Read it", "Fix it\n✓ fs_write \x1b[2J", "Test it"]
    tasks = [{"text": text, "state": state} for text, state in zip(texts, states, strict=True)]
    return {"call": "run_tasks", "arguments": {"tasks": tasks}}


async def stored_lists(project):
    async with Records(project.root) as records:
        run = await records.latest()
        return [e.tasks async for e in run.events() if isinstance(e, events.TasksUpdated)]


def test_the_terminal_shows_a_plan_and_then_what_changes(project, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    cursor_agent.install(plan("doing", "open", "open"), plan("done", "open", "doing"), {"say": "X"})
    assert (
        "\nTasks 0 of 3 done\n"
        "  [>] Read it\n"
        "  [ ] Fix it\\n✓ fs_write \\x1b[2J\n"
        "  [ ] Test it\n"
        "Tasks 1 of 3 done\n"
        "  [x] Read it\n"
        "  [>] Test it\n"
        "  » X\n"
    ) in project.harness("run", "cursor", "Go.", "--policy", "read-only").stdout


async def test_each_list_is_replayed_and_a_harness_s_own_words_are_understood(project):
    async with project.agent("read-only") as agent:
        native = [{"content": "One", "status": "completed"}, {"step": "Two", "status": "pending"}]
        assert await agent.ok("run_tasks", tasks=native) == "Tasks: 1 of 2 done."
        await agent.ok("run_tasks", tasks=[])
    first = (events.Task("One", "done"), events.Task("Two", "open"))
    assert await stored_lists(project) == [first, ()]
    assert '"tasks": [{"text": "One", "state": "done"}' in project.harness("log", "--events").stdout


@pytest.mark.parametrize(
    ("tasks", "code", "cause"),
    [
        ([{"text": "a", "state": "later"}], "invalid", "'open', 'doing' or 'done'"),
        ([{"text": " ", "state": "open"}], "invalid", "Task 1 has no text"),
        ([{"text": "a" * 501, "state": "open"}], "too_large", "over 500 characters"),
        ([{"text": "a", "state": "open"}] * 51, "too_large", "50 tasks"),
    ],
)
async def test_a_bad_list_is_refused_whole(project, tasks, code, cause):
    async with project.agent() as agent:
        assert cause in await agent.fails(code, "run_tasks", tasks=tasks)
    assert await stored_lists(project) == []


async def test_the_task_list_and_the_memory_take_little_of_the_tool_list(project):
    async with project.agent() as agent:
        listed = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
    sizes = [
        len(listed[name].model_dump_json(by_alias=True, exclude_none=True)) + 1
        for name in ("run_tasks", "project_remember")
    ]
    assert sum(sizes) <= 850
