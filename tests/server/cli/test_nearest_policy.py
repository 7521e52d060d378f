"""A project's policy applies from any folder in it, and none of it is set aside in silence."""

import json

import pytest

from harness_bridge.base.locations import user_policy_file
from tests.support.commands import needs_sandbox, sh
from tests.support.quick import QuickProject

FILE = ".harness-bridge.toml"


@pytest.fixture
def project(home):
    project = QuickProject(home.parent / "project")
    project.commit({})
    return project


@pytest.fixture
def api(project):
    return QuickProject(project.root / "api")


def write_policy(project, text, *, trust=True):
    project.write({FILE: f"version = 1\n{text}"})
    if trust:
        project.harness("trust")


def write_program(project, path, script):
    project.write({path: f"#!/bin/sh\n{script}\n"})
    (project.root / path).chmod(0o755)


def explain(project, tool, *flags, **arguments):
    return project.json("policy", "explain", tool, json.dumps(arguments), *flags)


def notices(project, *flags):
    return explain(project, "git_status", *flags)["notices"]


@pytest.mark.parametrize("flags", [[], ["--policy", f"../{FILE}"]])
def test_rules_start_where_the_file_lies(project, api, flags):
    write_policy(
        project,
        'extends = "ask"\nsecrets = ["api/prod.yml", "/top.yml"]\n'
        '[[allow]]\ncategory = "write"\npaths = ["api/src/", "docs/"]\n'
        '[[allow]]\ncommands = ["./test.sh", "api/run.sh"]\n',
    )

    def verdicts(tool, key, values, **more):
        return [explain(api, tool, *flags, **{key: value}, **more)["verdict"] for value in values]

    assert verdicts("fs_read", "path", ["prod.yml", "top.yml"]) == ["deny", "allow"]
    assert verdicts("fs_write", "path", ["src/a", "docs/a"], content="") == ["allow", "ask"]
    programs = [["../test.sh"], ["./run.sh"], ["./test.sh"], ["api/run.sh"]]
    assert verdicts("cmd_run", "argv", programs) == ["allow", "allow", "deny", "deny"]
    assert notices(api, *flags) == []


def test_init_trust_check_and_doctor_mean_the_same_file(project, api):
    write_policy(project, 'extends = "coding"\nsecrets = ["api/prod.yml"]', trust=False)
    file = str(project.root / FILE)
    assert explain(api, "fs_read", path="prod.yml")["verdict"] == "deny"
    assert notices(api)[0].startswith(f"{file} is not trusted")
    assert "applies here already" in " ".join(api.harness("init", exits=1).stderr.split())
    api.harness("trust")
    for folder in (project, api):
        assert explain(folder, "fs_write", path="a", content="")["verdict"] == "allow"
        for command in (["policy", "check"], ["doctor"]):
            assert file in "".join(folder.harness(*command).stdout.split())
    assert api.tree() == {}


@needs_sandbox
async def test_settings_start_where_the_file_lies(project, api):
    project.write({"web/prod.yml": "hunter2", "web/private/a": "hunter3", "cache/a": ""})
    api.write({"test.env": "harmless"})
    write_program(project, "bin/hello", "echo greetings")
    write_program(project, "scripts/lint", 'echo "linted $1"; exit 1')
    write_policy(
        project,
        'extends = "coding"\nsecrets = ["web/prod.yml"]\ndefaults.command = "allow"\n'
        'commands.search_path = ["bin"]\n'
        'sandbox = {writable = ["cache", "."], show_secrets = ["api/test.env"]}\n'
        '[[deny]]\ncategory = "read"\npaths = ["web/private/"]\n'
        '[[after_edit]]\npaths = ["api/*.py"]\ncommand = "scripts/lint {paths}"\n',
    )
    async with api.agent(None) as agent:
        assert "greetings" in await agent.ok("cmd_run", argv=["hello"])
        assert "linted a.py" in await agent.ok("fs_write", path="a.py", content="")
        text = await agent.call("cmd_run", argv=sh("cat test.env ../web/prod.yml ../web/private/a"))
        assert ("harmless" in text, "hunter" in text) == (True, False)
        await agent.ok("cmd_run", argv=["touch", "../cache/b"])
        await agent.fails("failed", "cmd_run", argv=["touch", "../.git/hooks/pre-push"])


def test_a_chosen_policy_says_what_it_sets_aside_and_its_advice_works(project):
    rules = 'sandbox.mode = "off"\n[[allow]]\ncommands = ["make docs"]\n'
    write_policy(project, rules)
    assert notices(project, "--policy", "coding") == [
        f"The policy is preset coding, which sets aside of {project.root / FILE}: 1 allow rule, "
        'sandbox.mode. To have both, write extends = "coding" in that file, run `harness trust`, '
        "and start without choosing a policy."
    ]
    assert "1 allow rule" in project.harness("doctor", "--policy", "coding").stdout
    write_policy(project, f'extends = "coding"\n{rules}')
    assert explain(project, "cmd_run", argv=["make", "docs"])["verdict"] == "allow"
    assert notices(project) == []
    write_policy(project, 'secrets = ["a"]\n[[deny]]\ncommands = ["make docs"]\n')
    assert notices(project, "--policy", "coding") == []


async def test_the_start_names_the_settings_of_an_upper_layer_that_do_not_count(project):
    user_policy_file().parent.mkdir(parents=True)
    user_policy_file().write_text(
        'version = 1\nsecrets = ["!.env"]\ndefaults.write = "deny"\n'
        'writes.refuse_credentials = true\n[[ask]]\ncommands = ["npm ci"]\nnetwork = true\n'
    )
    async with project.agent() as agent:
        started = await anext(aiter(agent.endpoint.events()))
    assert (
        f"{user_policy_file()}: network = true in ask rules, defaults (write), "
        "exceptions to others' secrets, writes.refuse_credentials."
    ) in started.notices[0]


def test_an_outer_file_only_tightens_a_nearer_one_and_that_is_said(project, api):
    write_policy(project, 'secrets = ["api/prod.yml"]\n[[allow]]\ncommands = ["make docs"]\n')
    write_policy(api, 'extends = "coding"')
    assert explain(api, "fs_write", path="a", content="")["verdict"] == "allow"
    assert explain(api, "fs_read", path="prod.yml")["verdict"] == "deny"
    assert explain(api, "cmd_run", argv=["make", "docs"])["verdict"] == "ask"
    (notice,) = notices(api)
    assert notice.startswith(f"{api.root / FILE} is nearer than {project.root / FILE}")
    assert "1 allow rule" in notice


def test_a_file_beyond_the_repository_does_not_apply_and_that_is_said(project, api):
    write_policy(project, 'extends = "coding"')
    api.git("init")
    assert explain(api, "fs_write", path="a", content="")["verdict"] == "ask"
    assert notices(api)[0].startswith(f"{project.root / FILE} does not apply")
