"""Commands use and add to the user's caches, which stay as they were."""

import os

import anyio
import pytest

from harness_bridge.base.locations import state_folder
from harness_tools.sandbox.bubblewrap import FEW_LAYERS
from tests.support.approvals import Approver
from tests.support.attempts import check, put
from tests.support.commands import any_command, job_of, needs_sandbox, sh
from tests.support.commits import hook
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


def writing(names):
    return "; ".join(f"mkdir -p $(dirname {name}) && echo ours > {name}" for name in names)


async def test_downloads_last_and_settings_and_programs_do_not(project, home, monkeypatch):
    pythons, tools = ".local/share/uv/python", ".local/share/uv/tools"
    theirs = [".cache/pre-commit/repo/scan", f"{pythons}/3.12/python", f"{tools}/ruff/ruff"]
    put(home, *theirs, ".cargo/registry/a", ".gradle/caches/a", ".m2/a", "go/a")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{home}/.cache/tool/bin")
    monkeypatch.setenv("PIP_CONFIG_FILE", f"{home}/.cache/tool/pip.conf")
    project.write(dict.fromkeys(("Cargo.toml", "gradlew", "pom.xml", "go.mod", "uv.lock"), ""))
    downloads = [
        *(".cache/tool/a", ".cargo/git/b", ".cargo/registry/b", ".gradle/caches/b"),
        *(".gradle/wrapper/b", f"{pythons}/3.13/python", ".m2/repository/b", "go/pkg/mod/b"),
    ]
    others = [
        *(".cargo/config", ".cargo/config.toml", ".cargo/bin/cargo-clippy", ".cargo/unheard-of"),
        *(".gradle/init.d/a.gradle", ".gradle/init.gradle", ".gradle/gradle.properties"),
        *(".m2/settings.xml", ".m2/extensions.xml", "go/bin/vet"),
        *(".cache/tool/bin/pytest", ".cache/tool/pip.conf"),
    ]
    sandbox = await sandbox_of(project)
    await output(sandbox, project, f"set -e; cd; {writing([*downloads, *others, *theirs])}")
    for later in (sandbox, await sandbox_of(project)):
        found = await output(
            later, project, "cd; grep -rlx ours .cache .cargo .gradle .local .m2 go"
        )
        assert sorted(found.split()) == sorted(downloads)


@pytest.mark.parametrize("real", [".cache/deep/hooks", "disk/hooks"])
@pytest.mark.parametrize(
    "change", ["rm -r deep", "rm -r deep; mkdir deep", "rm -r deep; ln -s other deep"]
)
async def test_the_way_to_the_users_hooks_stays(project, home, monkeypatch, real, change):
    put(home, f"{real}/scan", ".cache/deep/a")
    if not (named := home / ".cache/deep/hooks").exists():
        named.symlink_to(home / real)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(named))
    sandbox = await sandbox_of(project)
    await output(
        sandbox, project, f"set -e; cd ~/.cache; {writing(['other/hooks/scan'])}; {change}"
    )
    assert await output(sandbox, project, 'cat "$PRE_COMMIT_HOME/scan"') == "made-up\n"


async def test_settings_do_not_last_in_a_private_cache_either(project, home):
    put(home, "documents/init.gradle")
    sandbox = await sandbox_of(project)
    names = writing(["config.toml", "bin/cargo-clippy", "registry/a"])
    script = f'set -e; mkdir "$CARGO_HOME"; cd "$CARGO_HOME"; {names}; chmod 500 . bin'
    await output(sandbox, project, f'{script}; ln -s ~/documents "$GRADLE_USER_HOME"')
    script = 'test ! -e "$GRADLE_USER_HOME" && ls "$CARGO_HOME"'
    assert await output(sandbox, project, script) == "registry\n"
    assert content(home / "documents") == {"init.gradle": "made-up\n"}


@pytest.mark.parametrize("users", [[], [".cache/pre-commit/db.db", ".cache/pre-commit/repo/scan"]])
async def test_a_hook_gets_nothing_that_commands_put_in_pre_commits_cache(project, home, users):
    write_home({".gitconfig": "[user]\nname = user\nemail = user@example.invalid\n"})
    put(home, *users)
    project.commit({".pre-commit-config.yaml": ""})
    project.write({"a": ""})
    hook(project, "pre-commit", 'grep -rhs . "$PRE_COMMIT_HOME" ~/.cache/pre-commit; exit 1')
    names = writing(["$PRE_COMMIT_HOME/db.db", "$PRE_COMMIT_HOME/repo/scan"])
    async with project.agent(any_command(project), approver=Approver()) as agent:
        await agent.ok("cmd_run", argv=sh(names))
        text = await agent.fails("failed", "git_commit", message="One", paths=["a"])
    assert "ours" not in text
    assert text.count("made-up") == (3 if users else 0)


async def test_a_poetry_environment_on_path_can_be_installed_into(project, home, monkeypatch):
    environment = home / ".cache/pypoetry/virtualenvs/a"
    put(environment, "bin/python", "lib/a")
    monkeypatch.setenv("PATH", f"{environment}/bin:{os.environ['PATH']}")
    project.write({"poetry.lock": ""})
    sandbox = await sandbox_of(project)
    await output(sandbox, project, f"set -e; cd {environment}; {writing(['bin/b', 'lib/b'])}")
    assert await output(sandbox, project, f"cat {environment}/*/b") == "ours\nours\n"
    assert content(environment).keys() == {"bin/python", "lib/a"}


async def test_a_store_is_made_only_for_a_pnpm_that_is_installed(project, home):
    (programs := project.root / "programs").mkdir()
    sandbox, env = await sandbox_of(project), {"PATH": str(programs)}
    await sandbox.confine(["echo", "pnpm"], cwd=project.root, env=env)
    assert not (home / ".local/share/pnpm").exists()
    (programs / "pnpm").touch(0o700)
    await sandbox.confine(["pnpm"], cwd=project.root, env=env)
    assert (home / ".local/share/pnpm/store").is_dir()


async def test_a_link_to_a_program_that_is_only_in_an_overlay_can_be_run(project, home):
    put(home, ".cache/a")
    script = (
        "echo '#!/bin/echo works' > ~/.cache/python; chmod +x ~/.cache/python; "
        "mkdir -p .venv/bin; ln -s ~/.cache/python .venv/bin; ln -s nowhere broken"
    )
    async with project.agent(any_command(project)) as agent:
        await agent.ok("cmd_run", argv=sh(script))
        for name in (".venv/bin/python", "python"):
            assert (await agent.ok("cmd_run", argv=[name])).startswith("Exit code 0.\nworks")
        assert "No such file" in await agent.call("cmd_run", argv=["./broken"])
