"""Commands use and add to the user's caches, which stay as they were."""

import os

import anyio
import pytest

from harness_bridge.base.locations import state_folder
from harness_tools.sandbox.bubblewrap import FEW_LAYERS
from tests.support.attempts import check, put
from tests.support.commands import any_command, job_of, needs_sandbox, sh
from tests.support.harnesses import write_home
from tests.support.toolchains import OLD, REFUSED, fail_overlays, output, sandbox_of
from tests.support.users import unprivileged_agent
from tests.support.waiting import wait_until

pytestmark = needs_sandbox


@pytest.fixture(params=["this bubblewrap", "one without --overlay"])
def _either_bubblewrap(request):
    if request.param != "this bubblewrap":
        fail_overlays(OLD)


def content(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


_SURVEY = "cd ~/.cache; find . -mindepth 1 -empty -o -type f | sort | xargs grep -sH ."


@pytest.mark.usefixtures("_either_bubblewrap")
@pytest.mark.parametrize("secrets", [0, FEW_LAYERS + 1])
async def test_every_kind_of_change_lasts_and_none_reaches_the_user(project, home, secrets):
    theirs = dict.fromkeys(("same", "edited", "gone", "made anew/a", "swapped/a"), "theirs")
    write_home({f".cache/{name.replace(' ', '-')}": text for name, text in theirs.items()})
    before = content(home / ".cache")
    put(project.root, *(f".env.{n}" for n in range(secrets)))
    steps = [
        "echo 1 > edited; rm gone; rm -r swapped; mkdir -p a/b sealed; echo 1 | tee a/b/c a/d",
        "rm -r made-anew a/d; mkdir made-anew swapped; echo 2 | tee made-anew/b swapped/b",
        "mkdir sealed/x; echo 3 > sealed/x/y; chmod 555 sealed/x sealed; echo 3 > a/b/c",
    ]
    for step in steps:  # a new bridge each time, as in separate runs
        async with unprivileged_agent(project, any_command(project)) as agent:
            await agent.ok("cmd_run", argv=sh(f'set -e; cd "$XDG_CACHE_HOME"; {step}'))
    async with unprivileged_agent(project, any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=sh(f"{_SURVEY}; ls -m . a"))
    assert text.splitlines()[1:] == [
        *("./a/b/c:3", "./edited:1", "./made-anew/b:2", "./same:theirs", "./sealed/x/y:3"),
        *("./swapped/b:2", ".:", "a, edited, made-anew, same, sealed, swapped", "", "a:", "b"),
    ]
    assert content(home / ".cache") == before
    assert len(list(state_folder().glob("sandbox/*.layers/commands/*"))) == 1


@pytest.mark.usefixtures("_either_bubblewrap")
async def test_commands_that_overlap_both_keep_what_they_wrote(project):
    write_home({".cache/tool/theirs": "0"})
    waiting = "echo 1 > ~/.cache/tool/a; touch began; until test -e go; do sleep 0.02; done"
    async with project.agent(any_command(project)) as agent:
        script = f"{waiting}; echo 1 >> ~/.cache/tool/a; touch written; sleep 60"
        job = job_of(await agent.ok("cmd_run", argv=sh(script), background=True))
        await anyio.to_thread.run_sync(wait_until, (project.root / "began").exists)
        await agent.ok("cmd_run", argv=sh("echo 2 > ~/.cache/tool/b"))
        await agent.ok("cmd_run", argv=sh("test -e ~/.cache/tool/b && touch go"))
        await anyio.to_thread.run_sync(wait_until, (project.root / "written").exists)
        await agent.ok("cmd_stop", id=job)
        text = await agent.ok("cmd_run", argv=sh("cat ~/.cache/tool/*"))
    assert text == "Exit code 0.\n1\n1\n2\n0"


async def test_what_the_user_changes_later_shows_again(project, home):
    names = [".cache/tool/index", ".cache/tool/deep/er/file"]
    write_home(dict.fromkeys(names, "old "))
    sandbox, both = await sandbox_of(project), " ".join(f"~/{name}" for name in names)
    await output(sandbox, project, f"printf 'ours ' | tee {both}")
    assert await output(sandbox, project, f"cat {both}") == "ours ours "
    write_home(dict.fromkeys(names, "new "))
    assert await output(sandbox, project, f"cat ~/{names[0]}") == "new "
    assert await output(await sandbox_of(project), project, f"cat {both}") == "new new "


@pytest.mark.usefixtures("_either_bubblewrap")
async def test_credentials_and_programs_in_a_cache_stay_protected(project, home, monkeypatch):
    project.write({"Cargo.toml": ""})
    put(home, ".cargo/credentials.toml", ".cargo/bin/cargo", ".cache/huggingface/token")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{home}/.cargo/bin")
    token, other = f"{home}/.cargo/credentials.toml", f"{home}/.cache/huggingface"
    async with project.agent(any_command(project)) as agent:
        await check(
            agent,
            cannot=[
                *(f"{verb} {token}" for verb in ("read", "rename", "remove", "unmount")),
                *(f"rename {other}", f"read {other}/token", f"write {home}/.cargo/bin/cargo"),
            ],
            can=[f"write {home}/.cargo/.package-cache", f"write {other}/model"],
        )
        assert await agent.ok("cmd_run", argv=sh("ls -m /proc/$$/fd")) == "Exit code 0.\n0, 1, 2"


async def test_a_link_that_a_command_left_leads_no_later_work_astray(project, home):
    put(home, ".cache/a", "documents/a")
    sandbox = await sandbox_of(project)
    await output(
        sandbox, project, "cd ~/.cache; ln -s ~/documents x; ln -s ~/documents huggingface"
    )
    await output(sandbox, project, "cd ~/.cache; rm x; mkdir x; echo ours > x/a")
    await output(sandbox, project, "true")
    (state_of_cache,) = state_folder().glob("sandbox/*.layers/kept/*/huggingface")
    assert state_of_cache.is_symlink()
    put(home, ".cache/huggingface/token")
    assert await output(sandbox, project, "cd ~/.cache; cat x/a huggingface/token") == "ours\n"
    assert content(home / "documents") == {"a": "made-up\n"}


async def test_a_cache_is_found_where_the_users_settings_put_it(project, home, monkeypatch):
    write_home({".npmrc": "cache=~/odd, place:npm", "odd, place:npm/a": "1", "disk/uv/a": "2"})
    (home / ".cache").mkdir()
    (home / ".cache/uv").symlink_to(home / "disk/uv")
    project.write({"deep/down/package.json": "{}"})
    script = 'for d in "$npm_config_cache" "$UV_CACHE_DIR"; do cat "$d/a"; touch "$d/b"; done # uv'
    assert await output(await sandbox_of(project), project, f"set -e; {script}") == "12"
    assert not list(home.glob("[od]*/**/b"))


async def test_a_cache_that_the_policy_opens_is_the_users_own(project, home):
    put(home, ".npm/a")
    project.write({"package.json": "{}"})
    sandbox = await sandbox_of(project, sandbox='writable = ["~/.npm"]')
    await output(sandbox, project, 'echo new > "$npm_config_cache/a"')
    assert content(home / ".npm") == {"a": "new\n"}


async def test_without_overlays_commands_get_private_caches_and_the_person_is_told(project, home):
    fail_overlays(REFUSED)
    put(home, ".npm/a", ".cargo/registry/a", ".gradle/caches/a")
    project.write({"package.json": "{}", "Cargo.toml": "", "gradlew": ""})
    sandbox = await sandbox_of(project)
    assert [notice.partition(", since")[0] for notice in sandbox.notices] == [
        f"Commands get a folder of their own in place of {home}/.npm",
        f"Commands can only read {home}/.cargo",
        f"Commands get a folder of their own in place of {home}/.gradle",
    ]
    assert all("(Operation not permitted)" in notice for notice in sandbox.notices)
    await output(sandbox, project, 'mkdir "$npm_config_cache" "$GRADLE_USER_HOME"')
    script = 'cat "$CARGO_HOME/registry/a" "$GRADLE_RO_DEP_CACHE/a"; ls "$npm_config_cache"'
    assert await output(sandbox, project, script) == "made-up\nmade-up\n"
