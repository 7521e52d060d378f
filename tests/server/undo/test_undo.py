"""harness diff, undo and redo, and the tools run_changes and run_undo."""

import shutil
from contextlib import closing, contextmanager

import pytest

from harness_bridge import Answer
from harness_bridge.base import locations
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.journal import CallJournal
from harness_bridge.ledger.state import RunState
from harness_tools.text.changes import Change, Entry
from harness_tools.workspace.paths import Workspace
from harness_tools.workspace.writer import write
from tests.support.approvals import Person
from tests.support.commands import needs_sandbox
from tests.support.quick import QuickProject

LINES = "".join(f"line {number}\n" for number in range(1, 13))


@pytest.fixture
def project(home):
    return QuickProject(home.parent / "project")


async def edit(agent, path, old, new):
    await agent.ok("fs_read", path=path)
    await agent.ok("fs_edit", edits=[{"path": path, "old": old, "new": new}])


def edit_by_hand(project, path, old, new):
    assert old in project.read(path)
    project.write({path: project.read(path).replace(old, new)})


def file(text, mode=0o644):
    return Entry("file", text.encode() if isinstance(text, str) else text, mode)


@contextmanager
def turn_of(project, run=None):
    """The journal of a new turn, for what takes a harness or a race to bring about."""
    with closing(Ledger(locations.state_folder())) as ledger:
        state = RunState(checkout=str(project.root))
        run = run or ledger.runs.create(project.root, "{}", None, "", state).id
        with ledger.runs.next_turn(run, None, state.terms) as (record, state):
            yield CallJournal(ledger.changes, record)
            ledger.runs.finish_turn(run, "finished", state)


def change(project, journal, path, after):
    workspace = Workspace(project.root)
    write(workspace, journal, [Change(path, workspace.entry(path), after)])


async def test_diff_undo_and_redo_leave_the_users_work_and_index_alone(project):
    project.commit({"año.txt": LINES, "dirty.txt": "old\n", ".gitignore": "local.db\n"})
    project.write({"dirty.txt": "staged\n", "local.db": "data"})
    project.git("add", "dirty.txt")
    edit_by_hand(project, "año.txt", "line 1\n", "mine\n")
    before, index = project.tree(), (project.root / ".git/index").read_bytes()
    async with project.agent() as agent:
        await edit(agent, "año.txt", "line 9", "theirs")
        await agent.ok("fs_write", path="new/deep/a b.txt", content="no newline")
    after, patch = project.tree(), project.harness("diff").stdout_bytes
    assert b"mine" not in patch
    assert b"dirty" not in patch
    assert project.json("undo", "--dry-run") == ["año.txt", "new/deep/a b.txt"]
    assert project.tree() == after
    project.harness("undo")
    assert project.tree() == before
    assert project.harness("diff").stdout == ""
    assert "nothing to undo" in project.harness("undo", exits=1).stderr
    project.harness("redo")
    assert (project.tree(), project.harness("diff").stdout_bytes) == (after, patch)
    project.harness("redo", exits=1)
    project.harness("undo")
    assert (project.root / ".git/index").read_bytes() == index
    project.git("apply", input=patch)
    assert project.tree() == after


async def test_edits_by_hand_between_and_after_are_kept_and_left_out_of_the_diff(project):
    project.write({"a": LINES})
    async with project.agent() as agent:
        await edit(agent, "a", "line 2\n", "agent 2\n")
        edit_by_hand(project, "a", "line 3\n", "hand 3\n")
        await edit(agent, "a", "line 8\n", "")
    changed = [
        line for line in project.harness("diff").stdout.split("\n")[4:] if line[:1] in ("+", "-")
    ]
    assert changed == ["-line 2", "+agent 2", "-line 8"]
    edit_by_hand(project, "a", "line 12\n", "hand 12\n")
    (project.root / "a").chmod(0o755)
    project.harness("undo")
    assert project.read("a") == LINES.replace("line 3", "hand 3").replace("line 12", "hand 12")
    edit_by_hand(project, "a", "line 5\n", "hand 5\n")
    project.harness("redo")
    assert project.read("a").split("\n")[1:5] == ["agent 2", "hand 3", "line 4", "hand 5"]
    assert project.tree()["a"][0] & 0o777 == 0o755


@pytest.mark.parametrize(
    ("before", "after", "by_hand", "restored"),
    [
        (b"a\r\nb\xe9\r\n", b"A\r\nb\xe9\r\n", b"A\r\nB\xe9\r\n", b"a\r\nB\xe9\r\n"),
        (b"a\nb\nc\n", b"A\nb\nC\n", b"a\nb\nC\nd\n", b"a\nb\nc\nd\n"),
        (b"a\n", b"A\n", b"AA\n", None),
        (b"a\nb\nc\n", b"a\nc\n", b"a\nx\nc\n", None),
        (b"a", b"a\n", b"a\nb\n", None),
        (b"\0\na\n", b"\0\nA\n", b"x\n\0\nA\n", None),
        (None, b"a\n", b"a\nb\n", None),
        (b"a\n", None, b"other\n", None),
        (b"a\n", b"A\n", None, None),
    ],
)
def test_a_later_change_is_merged_or_nothing_is_touched(project, before, after, by_hand, restored):
    project.write({"z": before} if before else {})
    with turn_of(project) as journal:
        change(project, journal, "other", file("x"))
        change(project, journal, "z", after and file(after))
    project.write({"z": by_hand}) if by_hand else (project.root / "z").unlink()
    tree = project.tree()
    if restored:
        project.harness("undo")
        assert {path: content for path, (_, content) in project.tree().items()} == {"z": restored}
    else:
        assert "\n  z: " in project.harness("undo", exits=1).stderr
        assert project.tree() == tree
        assert project.json("undo", "--path", "other") == ["other"]


def test_by_turn(project):
    project.write({"a": LINES})
    run, text = None, LINES
    for number in (1, 2):
        text = text.replace(f"line {number}\n", f"turn {number}\n")
        with turn_of(project, run) as journal:
            change(project, journal, "a", file(text))
            run = journal.run.id
    assert "+turn 1" not in project.harness("diff", "--turn", 2).stdout
    project.harness("undo", "--turn", 1)
    assert project.read("a") == LINES.replace("line 2\n", "turn 2\n")
    project.git("apply", "--reverse", "--check", input=project.harness("diff").stdout_bytes)
    assert "has no turn 3" in project.harness("undo", "--turn", 3, exits=2).stderr
    project.harness("undo")
    assert project.read("a") == LINES
    project.harness("redo")
    project.harness("redo")
    assert project.read("a") == text


async def test_by_path_and_folders_go_only_when_empty(project):
    async with project.agent() as agent:
        for path in ("d/a", "d/b", "d2/c", "e/f"):
            await agent.ok("fs_write", path=path, content="x")
    project.write({"e/mine": "x"})
    assert "no change to nope" in project.harness("undo", "--path", "nope", exits=1).stderr
    assert "outside" in project.harness("undo", "--path", "../a", exits=1).stderr
    assert project.json("undo", "--path", "./d/a") == ["d/a"]
    assert project.json("undo", "--path", project.root / "d") == ["d/b"]
    assert set(project.tree()) == {"d2", "d2/c", "e", "e/f", "e/mine"}
    project.harness("undo")
    assert set(project.tree()) == {"e", "e/mine"}


def test_a_folder_that_is_gone_is_made_and_one_that_is_a_link_is_not_followed(project, home):
    project.write({"d/a": "x"})
    with turn_of(project) as journal:
        change(project, journal, "d/a", None)
    (project.root / "d").rmdir()
    (project.root / "d").symlink_to(home)
    assert "d: it is no longer a folder" in project.harness("undo", exits=1).stderr
    assert not (home / "a").exists()
    (project.root / "d").unlink()
    project.harness("undo")
    assert project.read("d/a") == "x"


def test_undo_acts_where_the_run_worked(project):
    elsewhere = QuickProject(project.root.with_name("elsewhere"))
    with turn_of(elsewhere) as journal:
        change(elsewhere, journal, "a", file("x"))
    project.write({"a": "x"})
    assert "No run" in project.harness("undo", exits=1).stderr
    assert f"{elsewhere.root}/a" in project.harness("undo", journal.run.id).stdout
    assert (elsewhere.tree(), project.read("a")) == ({}, "x")
    shutil.rmtree(elsewhere.root)
    assert "is gone" in project.harness("redo", journal.run.id, exits=1).stderr


def test_what_commands_changed_is_marked_and_undone_with_care(project):
    project.write({"built": "x\n", "served": "x\n", "tool.sh": "x\n"})
    (project.root / "tool.sh").chmod(0o755)
    made_executable = Change("tool.sh", file("x\n"), file("x\n", 0o755))
    taken = [
        Change(".vscode/tasks.json", file("{}"), None),
        Change(".vscode", Entry("folder", b"", 0o755), None),
    ]
    with turn_of(project) as journal:
        journal.observe([Change("built", None, file("x\n")), made_executable], "command")
        journal.observe([Change("served", None, file("x\n"))], "background")
        journal.observe(taken, "quarantine")
    patch = project.harness("diff").stdout
    assert "# built: seen during a command\n" in patch
    assert "# served: seen during a background command\n" in patch
    assert "# .vscode/tasks.json: seen during a command, and taken away" in patch
    assert project.json("runs")[0]["changed_files"] == ["built", "served", "tool.sh"]
    project.git("apply", "--reverse", "--check", input=patch.encode())
    assert "Left served" in project.harness("undo", exits=1).stderr
    assert {path: mode & 0o777 for path, (mode, _) in project.tree().items()} == dict.fromkeys(
        ["served", "tool.sh"], 0o644
    )
    project.harness("undo", "--path", ".", exits=1)
    assert project.json("undo", "--path", "served") == ["served"]
    assert project.json("undo", "--path", ".vscode") == [".vscode/tasks.json"]
    assert project.read(".vscode/tasks.json") == "{}"


async def test_the_model_sees_and_undoes_its_own_changes(project):
    project.write({"a": LINES})
    async with project.agent() as earlier:
        await earlier.ok("fs_write", path="earlier", content="x")
    async with project.agent() as agent:
        assert "no changes" in await agent.ok("run_changes")
        await edit(agent, "a", "line 2", "two")
        await agent.ok("fs_write", path="b", content="long\n" * 2_500)
        changes = await agent.ok("run_changes")
        assert "-line 2\n+two" in changes
        assert "earlier" not in changes
        assert "offset=1880" in changes
        assert "More follows" not in await agent.ok("run_changes", offset=1880)
        await agent.fails("not_found", "run_undo", paths=["earlier"])
        edit_by_hand(project, "a", "two", "deux")
        assert "\n  a: the same lines" in await agent.fails("stale", "run_undo")
        await agent.ok("run_undo", paths=["b"])
        edit_by_hand(project, "a", "deux", "two")
        await agent.ok("run_undo")
        assert "nothing to undo" in await agent.ok("run_undo")
    assert (set(project.tree()), project.read("a")) == ({"a", "earlier"}, LINES)


async def test_the_policy_holds_for_run_undo(project):
    project.write({"a": LINES})
    policy = project.policy("[defaults]\nread = 'allow'\nwrite = 'ask'")
    person = Person(*[Answer.allow()] * 3)
    async with project.agent(policy, approver=person) as agent:
        await edit(agent, "a", "line 2", "two")
        await agent.ok("fs_write", path="new", content="x")
        assert "delete new" in await agent.fails("denied", "run_undo")
        await agent.ok("run_undo", paths=["a"])
    assert "-two\n+line 2" in person.requests[-1].preview
    assert (project.read("a"), project.read("new")) == (LINES, "x")


@needs_sandbox
async def test_a_real_command_and_the_edits_around_it_are_undone_together(project):
    project.commit({"a": LINES, "gone": "x\n"})
    before = project.tree()
    script = "echo more >> a; rm gone; mkdir out .vscode; echo x > out/b; echo {} > .vscode/t.json"
    policy = project.policy("extends = 'coding'\n[[allow]]\ncommands = ['sh make.sh']")
    async with project.agent(policy) as agent:
        await agent.ok("fs_write", path="make.sh", content=script)
        await agent.call("cmd_run", argv=["sh", "make.sh"])
        await edit(agent, "a", "line 2", "two")
        assert "gone: seen during a command" in await agent.ok("run_changes")
        project.git("apply", "--reverse", "--check", input=project.harness("diff").stdout_bytes)
        assert ".vscode/t.json" not in project.tree()
        await agent.fails("denied", "run_undo", paths=[".vscode"])
        await agent.ok("run_undo")
        assert project.tree() == before


@pytest.mark.parametrize(
    ("start", "first", "by_hand", "second", "shown_from"),
    [
        (b"a\nb\nc\n", b"A\nb\nc\n", b"x\nb\nx\n", b"y\nb\nx\n", b"a\nb\nx\n"),
        (b"a\nb\nc\n", b"a\nc\n", b"a\nx\nc\n", b"a\nx\nC\n", b"a\nb\nc\n"),
        (b"a", b"a\n", b"a\nb\n", b"a\nb\nc\n", b"a"),
        (b"\0a", b"\0b", b"\0c", b"\0d", b"\0a"),
        (None, b"a\n", b"b\n", b"c\n", None),
        (b"a\n", None, b"b\n", b"c\n", b"a\n"),
        (b"a\n", b"b\n", None, b"c\n", b"a\n"),
    ],
)
def test_the_diff_is_a_patch_when_the_same_lines_were_changed_between_two_edits(
    project, start, first, by_hand, second, shown_from
):
    project.commit({"z": start} if start else {})
    with turn_of(project) as journal:
        change(project, journal, "z", first and file(first))
        project.write({"z": by_hand}) if by_hand else (project.root / "z").unlink()
        change(project, journal, "z", file(second))
    patch = project.harness("diff").stdout_bytes
    assert patch.startswith(b"# z: includes what somebody else changed")
    assert patch.count(b"diff --git") == 1
    project.git("apply", "--reverse", input=patch)
    assert project.tree().get("z", (0, None))[1] == shown_from
    project.git("apply", input=patch)
    assert project.tree()["z"][1] == second
