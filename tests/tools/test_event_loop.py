"""No tool holds up the event loop. Work is counted in function calls, so no clock is involved."""

import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import harness_tools
from tests.support.approvals import Approver
from tests.support.files import v4a

TOOLS = str(Path(harness_tools.__file__).parent)
FILES = [f"many/{number}.txt" for number in range(1_000)]
LINES = "".join(f"line {number}\n" for number in range(20_000))
# Above what starting a program takes, and below what each input here would take.
MOST_CALLS = 5_000


@contextmanager
def calls_per_turn():
    """Counts the calls that the tools make on this thread in each turn of the event loop."""
    turns = [0]

    def count(frame, event, argument):
        if event == "call" and frame.f_code.co_name == "_run_once":
            turns.append(0)
        elif event in ("call", "c_call") and frame.f_code.co_filename.startswith(TOOLS):
            turns[-1] += 1

    sys.setprofile(count)
    try:
        yield turns
    finally:
        sys.setprofile(None)


CALLS = {
    "edit of many files": (
        "fs_edit",
        {"edits": [{"path": path, "old": "absent", "new": "b"} for path in FILES]},
        "error[not_read]",
    ),
    "many edits of a file": (
        "fs_edit",
        {"edits": [{"path": "small.txt", "old": "a", "new": "a"}] * 3_000},
        "Nothing changed",
    ),
    "patch": ("fs_patch", {"patch": v4a(*(f"*** Add File: {n}" for n in range(300)))}, "Created"),
    "delete": ("fs_delete", {"path": "many", "recursive": True}, "Deleted many"),
    "move": ("fs_move", {"source": "many", "destination": "moved"}, "Moved many"),
    "find": ("fs_find", {"glob": "many/*", "offset": 900}, "many/"),
    "search": ("fs_search", {"pattern": "line", "offset": 19_000}, "long.txt:"),
    "status": ("git_status", {}, "modified: many/"),
    "diff": ("git_diff", {"paths": FILES, "offset": 5_000}, "+new"),
    "diff summary": ("git_diff", {"stat": True}, "1,000 files"),
    "show": ("git_show", {"ref": "HEAD", "path": "long.txt", "offset": 19_000}, "line 19001"),
    "commit": ("git_commit", {"message": "Many", "paths": FILES}, "1,000 files"),
    "inspect": ("project_inspect", {"changed": FILES}, "No known kind"),
    "command": ("cmd_run", {"argv": ["rm", *FILES]}, "and 980 more"),
}


@pytest.mark.parametrize(("tool", "arguments", "expected"), CALLS.values(), ids=CALLS)
async def test_large_work_is_done_off_the_event_loop(project, tool, arguments, expected):
    project.commit({**dict.fromkeys(FILES, "old\n"), "long.txt": LINES, "small.txt": "a\n"})
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@example.invalid")
    project.write(dict.fromkeys(FILES, "new\n"))
    policy = project.policy('extends = "coding"\ndefaults.command = "allow"')
    async with project.agent(policy, approver=Approver()) as agent:
        await agent.ok("fs_read", path="small.txt")
        with calls_per_turn() as turns:
            text = await agent.call(tool, **arguments)
    assert expected in text
    assert 0 < max(turns) < MOST_CALLS


async def test_a_small_file_that_was_large_when_read_is_compared_off_the_event_loop(project):
    project.write({"a": LINES})
    async with project.agent() as agent:
        await agent.ok("fs_read", path="a")
        project.write({"a": "short\n"})
        with calls_per_turn() as turns:
            await agent.fails("stale", "fs_edit", edits=[{"path": "a", "old": "short", "new": ""}])
    assert 0 < max(turns) < MOST_CALLS
