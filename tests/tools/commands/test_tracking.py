"""What a command changes joins the run's record, with and without git."""

import os
import random
import shutil

import pytest

from harness_bridge import Answer
from harness_bridge.base.locations import state_folder
from tests.support.commands import any_command, job_of, needs_sandbox, recorded, sh
from tests.support.project import Project

FILES = {
    "a.py": "a\n",
    "same.py": "a\n",
    "old/gone.py": "gone\n",
    "año nuevo.txt": "ñ\n",
    ".gitignore": "*.log\nbuild/\n",
}


@pytest.fixture(params=["git", "no commit", "no git"])
def filled(request, project):
    project.write(FILES)
    if request.param == "git":
        project.commit({})
    elif request.param == "no commit":
        project.git("init")
    return project


async def test_changes_are_named_and_recorded_with_their_old_bytes(filled):
    filled.write({"año nuevo.txt": "typed\n", "draft": "mine\n", "x.log": ""})
    changing = (
        "echo b > a.py; echo c > same.py; rm -r old draft; mkdir -p new/deep build;"
        "echo n > new/deep/n; touch .gitignore; echo z >> 'año nuevo.txt'; ln -s a.py link;"
        "echo i | tee x.log > build/out"
    )
    async with filled.agent(any_command(filled)) as agent:
        assert await agent.ok("cmd_run", argv=["true"]) == "Exit code 0."
        text = await agent.fails("failed", "cmd_run", argv=sh(f"{changing}; exit 1"))
    named = "a.py, año nuevo.txt, draft, link, new/deep/n, old/gone.py, same.py"
    assert text.endswith(f"[Changed while it ran: {named}.]")
    assert [row[1:] for row in recorded()] == [
        ("draft", b"mine\n", None),
        ("old/gone.py", b"gone\n", None),
        ("old", "folder", None),
        ("new", None, "folder"),
        ("new/deep", None, "folder"),
        ("a.py", b"a\n", b"b\n"),
        ("año nuevo.txt", b"typed\n", b"typed\nz\n"),
        ("link", None, b"a.py"),
        ("new/deep/n", None, b"n\n"),
        ("same.py", b"a\n", b"c\n"),
    ]
    assert {row[0] for row in recorded()} == {"command"}


async def test_the_record_leads_from_each_state_to_the_next(filled):
    """Random commands, with the user typing between them."""

    def files():
        return {path: data for path, (_, data) in filled.tree().items() if data is not False}

    chance, names = random.Random(11), ["a.py", "same.py", "old/gone.py", "old", "n/m", "n", "k"]
    steps = ["echo {n} > {a}", "echo a > {a}", "rm -rf {a}", "mkdir -p {a}", "mv {a} {b}"]
    async with filled.agent(any_command(filled)) as agent:
        for number in range(12):
            filled.write({"typed": f"{number}\n"} if number % 3 == 0 else {})
            state, seen = files(), len(recorded())
            script = [
                step.format(n=number, a=chance.choice(names), b=chance.choice([*names, "k2"]))
                for step in chance.choices(steps, k=4)
            ]
            await agent.call("cmd_run", argv=sh("; ".join(script)))
            for _, path, before, after in recorded()[seen:]:
                assert state.pop(path, None) == (None if before == "folder" else before), script
                state |= {} if after in (None, "folder") else {path: after}
            assert state == files(), script


async def test_a_file_that_was_ignored_is_not_taken_for_a_new_one(filled):
    filled.write({"precious.log": "mine"})
    async with filled.agent(any_command(filled)) as agent:
        text = await agent.ok("cmd_run", argv=sh("echo build/ > .gitignore"))
    assert text.endswith("[Changed while it ran: .gitignore.]")
    assert [row[1] for row in recorded()] == [".gitignore"]


async def test_secrets_are_neither_shown_nor_stored(filled):
    filled.write({".env": "made-up-before"})
    filled.write({"change.sh": "echo made-up-after | tee .env > new.pem"})
    async with filled.agent(any_command(filled, mode="off")) as agent:
        text = await agent.ok("cmd_run", argv=["sh", "change.sh"])
    assert "Undo does not cover: 2 that the policy hides." in text
    stored = b"".join(path.read_bytes() for path in state_folder().rglob("*") if path.is_file())
    assert b"made-up" not in stored + text.encode()


async def test_old_bytes_are_those_on_disk_and_not_those_in_git(project):
    project.commit({".gitattributes": "*.txt eol=crlf\n*.c ident", "a.txt": "p\r\n", "a.c": "$Id$"})
    (project.root / "a.c").unlink()
    project.git("checkout", "a.c")
    # Git trusts a size only where the index is younger than the file.
    for name in ("a.txt", "a.c"):
        os.utime(project.root / name, (1, 1))
    project.git("update-index", "--refresh")
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=sh("echo new | tee a.txt > a.c"))
    assert recorded() == [("command", "a.txt", b"p\r\n", b"new\n")]
    assert "Undo does not cover: a.c." in text


async def test_changes_are_seen_across_a_commit_and_in_a_nested_repository(project):
    project.commit({"a": "1\n"})
    project.write({"inner/b": "1\n"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Inner"]):
        project.git(*arguments, cwd=project.root / "inner")
    commit = "git -c user.name=t -c user.email=t@example.invalid commit -qam Changed"
    async with project.agent(any_command(project, mode="off")) as agent:
        await agent.ok("cmd_run", argv=sh(f"echo 2 | tee a > inner/b; {commit}"))
    assert recorded() == [("command", "a", b"1\n", b"2\n"), ("command", "inner/b", b"1\n", b"2\n")]


@needs_sandbox
async def test_a_background_command_is_not_blamed_for_the_work_of_others(project):
    async def approve(request):
        return Answer.allow()

    project.commit({"a": "1\n"})
    project.git("switch", "-c", "other")
    project.commit({".gitlab-ci.yml": "theirs\n"})
    project.git("switch", "main")
    async with project.agent(any_command(project), approver=approve) as agent:
        serving = sh("echo s > served; exec sleep 60")
        job = job_of(text := await agent.ok("cmd_run", argv=serving, background=True))
        while "served" not in text:
            text = await agent.ok("cmd_poll", id=job, wait_s=0.05)
        await agent.ok("fs_write", path=".vscode/settings.json", content="{}")
        await agent.ok("cmd_run", argv=sh("echo 2 > a"))
        project.git("switch", "other")
    assert recorded() == [
        ("background", "served", None, b"s\n"),
        ("tool", ".vscode", None, "folder"),
        ("tool", ".vscode/settings.json", None, b"{}"),
        ("command", "a", b"1\n", b"2\n"),
    ]
    assert project.read(".vscode/settings.json") + project.read(".gitlab-ci.yml") == "{}theirs\n"


@needs_sandbox
async def test_a_self_running_file_is_taken_as_often_as_it_is_made(project):
    async with project.agent(any_command(project)) as agent:
        making = sh("while :; do test -e .mcp.json || ln -s x .mcp.json; sleep 0.01; done")
        job = job_of(await agent.ok("cmd_run", argv=making, background=True))
        while len(recorded()) < 2:
            await agent.ok("cmd_poll", id=job, wait_s=0.05)
    assert not os.path.lexists(project.root / ".mcp.json")


async def test_a_timeout_keeps_the_changes_made_so_far(project):
    async with project.agent(any_command(project)) as agent:
        text = await agent.fails("timeout", "cmd_run", argv=sh("echo>half; sleep 60"), timeout_s=1)
    assert "Changed while it ran: half." in text
    assert recorded() == [("command", "half", None, b"\n")]


async def test_git_is_not_run_in_a_repository_that_the_command_made(project, home, monkeypatch):
    part = Project(project.root / "part")
    project.commit({"part/a": "1\n"})
    real = shutil.which("git")
    (home / "git").write_text(
        f'#!/bin/sh\n{real} rev-parse --absolute-git-dir >> {home}/seen\nexec {real} "$@"\n'
    )
    (home / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    making = f"{real} init -q; {real} init -q new; echo 2 | tee a > new/b"
    async with part.agent(any_command(part, mode="off")) as agent:
        assert "Changed while it ran: a, new/b." in await agent.ok("cmd_run", argv=sh(making))
    assert set((home / "seen").read_text().splitlines()) == {f"{project.root}/.git"}


async def test_undo_takes_back_a_command_and_a_background_one_only_by_name(filled):
    (filled.root / "a.py").chmod(0o600)
    before = filled.tree()
    async with filled.agent(any_command(filled)) as agent:
        await agent.ok("cmd_run", argv=sh("echo b > a.py; mv old new; chmod +x same.py"))
        assert "+b" in await agent.ok("run_changes")
        await agent.ok("run_undo")
        assert filled.tree() == before
        await agent.ok("cmd_run", argv=sh("echo c > a.py"), background=True)
        await agent.ok("cmd_poll", id=4, wait_s=30)
        await agent.call("run_undo")
        assert filled.read("a.py") == "c\n"
        await agent.ok("run_undo", paths=["a.py"])
        assert filled.tree() == before
