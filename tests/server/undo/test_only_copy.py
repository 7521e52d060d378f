"""Undo never leaves less than there was, and takes back only what the run did."""

import os
import shutil
import subprocess
import threading
import time
from contextlib import asynccontextmanager, suppress

import anyio
import pytest

from benchmarks.client import ServerDiedError, bridge
from harness_bridge import Records
from harness_bridge.base.locations import state_folder
from harness_tools.commands.tracking import limits
from tests.support.approvals import Approver, meanwhile
from tests.support.commands import BOTH_MODES, any_command, needs_sandbox, sh, sleepers
from tests.support.quick import QuickProject
from tests.support.waiting import wait_until

IGNORE = {".gitignore": "*.db\n*.log\ndata/\nbuild/\nnode_modules/\n"}


@pytest.fixture
def project(home):
    project = QuickProject(home.parent / "project")
    project.commit({"a": "a\n", "src/b": "b\n", **IGNORE})
    return project


async def run(project, *scripts, mode="auto"):
    """Each script as a command of one run. Returns the last one's result."""
    async with project.agent(any_command(project, mode=mode)) as agent:
        return [await agent.ok("cmd_run", argv=sh(script)) for script in scripts][-1]


async def is_undone_and_redone(project, *scripts, **options):
    before = project.tree()
    await run(project, *scripts, **options)
    after = project.tree()
    assert after != before
    project.harness("undo")
    assert project.tree() == before
    project.harness("redo")
    return project.tree() == after


@pytest.mark.parametrize(
    "script",
    [
        "gzip -1 data.csv",
        "mv local.db backup.db",
        "mv local.db backup",
        "cp local.db backup; echo emptied > local.db",
        "tar cf all.tar data; rm -r data",
        "mv data moved",
        "chmod 600 a; chmod 700 src",
        "rmdir empty; mkdir other",
        "rm -r src; echo file > src",
        "echo x > skipped; echo y > assumed",
    ],
)
async def test_all_of_it_comes_back(project, script):
    project.commit({"skipped": "1\n", "assumed": "1\n"})
    project.git("update-index", "--skip-worktree", "skipped")
    project.git("update-index", "--assume-unchanged", "assumed")
    project.write({"skipped": "mine\n", "assumed": "mine\n", "local.db": "rows", "data/x": "x"})
    project.write({"data.csv": b"1,2,3\n" * 3_500_000} if "csv" in script else {})
    (project.root / "empty").mkdir(0o750)
    assert await is_undone_and_redone(project, script)


async def test_a_move_needs_no_copy_and_a_new_file_no_stored_bytes(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COPY_BYTES", 10)
    monkeypatch.setattr(limits, "MAX_NEW_BYTES", 10)
    project.write({"big": "x" * 100, "data/big": "y" * 100})
    moves = ["mv big b1; mv data d1; seq 50 > new", "mv b1 b2; chmod 600 b2"]
    assert await is_undone_and_redone(project, *moves)


@pytest.mark.parametrize(
    ("scripts", "lost", "trace"),
    [
        (["gzip big"], "big", "big.gz"),
        (["cp big copy", "echo > big"], "big", "copy"),
        (["cat big >> src/b; rm big"], "big", "src/b"),
        (["gzip -c big > x", "mv x y", "rm big"], "big", "y"),
        (["cat .env > settings; rm .env"], ".env", "settings"),
        (["mv build/x src/b"], "moved here", "src/b"),
        (["tar cf out.tar build", "rm -r build"], "build", "out.tar"),
        (["mv node_modules/patched.js kept.js"], "moved here", "kept.js"),
    ],
)
async def test_what_may_be_the_only_trace_stays(project, monkeypatch, scripts, lost, trace):
    monkeypatch.setattr(limits, "MAX_COPY_BYTES", 200)
    project.write({"big": "x" * 999, ".env": "A=1", "build/x": "x", "node_modules/patched.js": "x"})
    await anyio.sleep(0.05)  # so that the files are older than the run by the disk's clock
    await run(project, "rm a", *scripts, mode="off")
    held = (project.root / trace).read_bytes()
    for options in (["--dry-run"], [], []):
        said = project.harness("undo", *options, exits=1).stderr
        assert lost in said.partition(f"Left {trace}: ")[2].partition("\n")[0]
    assert ((project.root / trace).read_bytes(), project.read("a")) == (held, "a\n")


async def test_only_a_person_who_names_a_trace_can_remove_it(project, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COPY_BYTES", 200)
    project.write({"big": "x" * 999})
    async with project.agent(any_command(project)) as agent:
        assert "Undo does not cover: big." in await agent.ok("cmd_run", argv=["gzip", "big"])
        text = await agent.ok("run_undo", paths=["big.gz"])
    assert "only partial" in text
    assert "big.gz: it may be all that is left of big" in text
    async with Records() as records:
        done = await (await records.latest()).undo()
    assert (done, sorted(done.left)) == ([], ["big", "big.gz"])
    assert project.harness("undo", "--path", "big.gz").stdout.startswith("Removed big.gz * seen")
    assert project.json("redo") == ["big.gz"]


async def test_a_delete_that_was_too_large_to_undo_is_named(project):
    project.write({"huge": b"x" * 17_000_000})
    async with project.agent(approver=Approver()) as agent:
        await agent.ok("fs_delete", path="huge")
    assert "Left huge: " in project.harness("undo", exits=1).stderr


async def test_logs_and_build_output_do_not_make_an_undo_partial(project):
    project.write({"x.log": "1\n", "build/1.js": "1", "src/__pycache__/b.pyc": "1"})
    build = "rm -r build/* src/__pycache__; echo 2 | tee -a build/2.js x.log new.log made > a"
    assert (await run(project, build)).endswith("[Changed while it ran: a, made.]")
    assert project.json("undo") == ["a", "made"]
    assert project.read("x.log") == "1\n2\n"


async def test_an_ignored_file_is_only_named_in_the_diff_and_its_conflict_stops_nothing_else(
    project,
):
    project.write({"local.db": b"\0one"})
    assert "git ignores them: local.db." in await run(project, "echo two > local.db; rm a")
    heading, _, patch = project.harness("diff").stdout.partition("diff --git")
    assert ("# local.db: changed" in heading, "local.db" in patch) == (True, False)
    assert project.json("runs")[0]["changed_files"] == ["a"]
    project.write({"local.db": b"\0three"})
    assert "Left local.db: it has been changed since" in project.harness("undo", exits=1).stderr
    assert (project.read("a"), project.read("local.db")) == ("a\n", "\0three")


async def test_thousands_of_files_are_undone(project):
    project.commit({f"many/{number}": f"{number}\n" for number in range(2_100)})
    assert await is_undone_and_redone(project, "sed -i s/$/x/ many/*")


async def test_deeply_nested_folders_are_named_and_the_rest_is_undone(project):
    nest = "import os\nfor _ in range(1200): os.mkdir('d'); os.chdir('d')"
    try:
        async with project.agent(any_command(project)) as agent:
            await agent.ok("cmd_run", argv=sh(f'rm a; python -c "{nest}"'))
            assert "only partial" in await agent.ok("run_undo")
        assert project.read("a") == "a\n"
    finally:
        subprocess.run(["rm", "-rf", project.root / "d"], check=True)


def kill_during(project, script, mode):
    seconds = f"601.{os.getpid()}"

    def call():
        with suppress(ServerDiedError):
            server.attempt("cmd_run", argv=sh(f"{script}; sleep {seconds}"))

    with bridge(project.root, any_command(project, mode=mode)) as server:
        (calling := threading.Thread(target=call)).start()
        wait_until(lambda: sleepers(seconds))
        server.process.kill()
        calling.join()


@pytest.mark.parametrize("mode", BOTH_MODES)
def test_a_command_whose_bridge_was_killed_is_undone(project, mode):
    with bridge(project.root) as earlier:
        earlier.call("fs_write", path="earlier", content="x")
    project.write({"a": "dirty\n", "local.db": "rows"})
    before = project.tree()
    kill_during(project, "echo gone > a; rm src/b local.db; echo new > c", mode)
    assert project.json("undo") == ["a", "c", "local.db", "src/b"]
    assert project.tree() == before
    assert os.listdir(state_folder() / "checkpoints") == []


def test_what_the_user_does_after_a_kill_is_not_the_runs(project):
    project.write({"dirty": "mine\n"})
    kill_during(project, "echo gone | tee dirty > a", "auto")
    time.sleep(1.5)
    project.write({"dirty": "typed again\n", "src/b": "typed\n", "later": "typed\n"})
    with bridge(project.root):  # the next start settles it
        assert os.listdir(state_folder() / "checkpoints") == []
    assert "Left dirty: " in project.harness("undo", exits=1).stderr
    contents = [project.read(name) for name in ("a", "dirty", "src/b", "later")]
    assert contents == ["a\n", "typed again\n", "typed\n", "typed\n"]
    project.harness("undo", "--path", "dirty")
    assert project.read("dirty") == "mine\n"


@asynccontextmanager
async def command_under_way(project, script, mode):
    """A run whose command has done `script`, and ends when the block does."""
    waiting = f"{script}; touch began.log; until test -e end.log; do sleep 0.02; done"
    async with (
        project.agent(any_command(project, mode=mode)) as agent,
        meanwhile(agent.ok("cmd_run", argv=sh(waiting))) as command,
    ):
        await anyio.to_thread.run_sync(wait_until, (project.root / "began.log").exists)
        yield agent
        (project.root / "end.log").touch()
        await command


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_another_runs_edits_are_not_claimed(project, mode):
    async with command_under_way(project, "echo A > a", mode) as first:
        async with project.agent() as second:
            await second.ok("fs_write", path="by/second", content="B")
            await second.ok("fs_delete", path="src/b")
        project.harness("undo", second.endpoint.run), project.harness("redo", second.endpoint.run)
        async with QuickProject(project.root / "src").agent() as below:
            await below.ok("fs_write", path="below", content="C")
    assert project.json("undo", first.endpoint.run) == ["a"]
    assert project.json("undo", second.endpoint.run) == ["by/second", "src/b"]


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_pull_is_not_claimed_and_a_save_is_marked(project, mode):
    project.git("switch", "-c", "theirs")
    project.commit({"src/b": "pulled\n", "pulled/new": "pulled\n"})
    project.git("switch", "main")
    async with command_under_way(project, "echo A > a", mode):
        project.git("pull", "--ff-only", ".", "theirs")
        project.write({"saved": "mine\n"})
    assert project.harness("undo").stdout == (
        "Restored a * seen during a command\nRemoved saved * seen during a command\n"
        "If a change marked * was your own, `harness redo` brings it all back.\n"
    )
    assert project.read("src/b") + project.read("pulled/new") == "pulled\npulled\n"
    project.harness("redo")
    assert project.read("saved") == "mine\n"


async def test_a_commands_change_is_kept_when_a_tool_writes_over_it_unseen(project):
    project.write({"dirty": "mine\n"})
    async with command_under_way(project, "echo command > dirty", "auto") as agent:
        await agent.ok("fs_read", path="dirty")
        await agent.ok("fs_write", path="dirty", content="tool\n", overwrite=True)
    project.harness("undo")
    assert project.read("dirty") == "mine\n"


@pytest.mark.parametrize("is_made_again", [False, True])
async def test_nothing_changes_once_the_state_folder_is_deleted(project, is_made_again):
    async with project.agent(any_command(project)) as agent:
        await agent.ok("fs_write", path="first", content="")
        before = project.tree()
        shutil.rmtree(state_folder())
        if is_made_again:
            project.harness("runs")
        assert "was deleted" in await agent.fails("failed", "fs_write", path="second", content="")
        await agent.fails("failed", "cmd_run", argv=["touch", "third"])
    assert project.tree() == before


async def test_no_name_forges_a_line(project):
    text = await run(project, "echo x > 'a\nFORGED'")
    printed = [text, *(project.harness(name).stdout for name in ("diff", "undo", "redo"))]
    assert all('a\\nFORGED"' in output and "\nFORGED" not in output for output in printed)


async def test_an_undo_names_the_commits_that_stay_and_leaves_no_changed_file(project):
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@example.invalid")
    async with project.agent(approver=Approver()) as agent:
        await agent.ok("fs_read", path="a")
        await agent.ok("fs_write", path="a", content="first\na\n", overwrite=True)
        await agent.ok("git_commit", message="Change a", paths=["a"])
    project.write({"a": "first\na\nmine\n"})
    assert "1 commit will stay" in project.harness("undo").stderr
    assert (project.read("a"), project.json("runs")[0]["changed_files"]) == ("a\nmine\n", [])


@pytest.mark.parametrize("script", ["mv local.db backup", "gzip draft"])
def test_both_halves_of_a_killed_move_go_back_although_its_folder_changed_later(project, script):
    project.write({"local.db": "rows", "draft": "mine"})
    before = project.tree()
    kill_during(project, script, "auto")
    time.sleep(1.5)
    project.write({"later": ""})
    project.harness("undo")
    assert project.tree() == before | {"later": project.tree()["later"]}


def test_a_folder_that_the_user_renames_after_a_kill_stays(project):
    project.write({"src/draft": "mine"})
    kill_during(project, "true", "auto")
    time.sleep(1.5)
    (project.root / "src").rename(project.root / "lib")
    before = project.tree()
    project.harness("undo", exits=1)
    assert project.tree() == before


@pytest.mark.parametrize("rules", ["build/*\n!build/*.sh\n", "*\n!*/\n!*.sh\n"])
async def test_source_in_a_folder_named_like_output_is_covered(project, rules):
    project.write({".gitignore": rules, "build/release.sh": "mine", "lib/build/x.o": ""})
    assert await is_undone_and_redone(project, "echo x > build/release.sh; touch build/new.sh")


async def test_content_that_a_filter_converts_is_not_taken_from_git(project):
    project.git("config", "filter.port.clean", "sed s/8081/8080/")
    project.commit({".gitattributes": "conf filter=port\n", "conf": "port 8081\n"})
    os.utime(project.root / "conf", (1, 1))  # git trusts the index only for an older file
    project.git("update-index", "--refresh")
    assert "Undo does not cover: conf." in await run(project, "echo x > conf")


async def test_a_pull_that_stops_on_a_conflict_is_not_claimed(project):
    project.git("switch", "-c", "theirs")
    project.commit({"src/b": "theirs\n", "pulled": "theirs\n"})
    project.git("switch", "main")
    project.commit({"src/b": "ours\n"})
    async with command_under_way(project, "echo A > a", "auto"):
        assert "CONFLICT" in project.git("pull", "--no-rebase", ".", "theirs", check=False)
    assert project.json("undo") == ["a"]


async def test_a_secret_is_not_stored_under_another_name(project):
    project.write({".env": "made-up-value"})
    await run(project, "mv .env settings", "true", mode="off")
    stored = b"".join(path.read_bytes() for path in state_folder().rglob("*") if path.is_file())
    assert b"made-up-value" not in stored
    assert "Left settings: " in project.harness("undo", exits=1).stderr


@needs_sandbox
async def test_a_secret_that_the_user_saves_meanwhile_is_no_loss(project):
    project.write({".env": "A=1"})
    async with command_under_way(project, "echo A > a", "required"):
        (project.root.parent / "saved").write_text("A=2")
        (project.root.parent / "saved").replace(project.root / ".env")
    assert project.json("undo") == ["a"]


async def test_ignored_files_that_commands_keep_writing_do_not_hold_undo_back(project):
    project.write({"old.log": "old\n"})
    logs = ["echo 1 | tee new.log gone.log > old.log", "echo 2 > new.log; echo 2 >> old.log"]
    await run(project, *logs, "rm gone.log; touch made")
    assert project.json("undo") == ["made", "old.log"]
    assert [project.read(name) for name in ("old.log", "new.log")] == ["old\n", "2\n"]
