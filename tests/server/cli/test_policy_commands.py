"""harness init, trust and policy."""

import json
import re
import tomllib
from importlib.resources import files

import jsonschema
import pytest

from tests.support.quick import QuickProject

FILE = ".harness-bridge.toml"


@pytest.fixture
def project(home):
    return QuickProject(home.parent / "project")


def explain(project, tool, *flags, **arguments):
    return project.json("policy", "explain", tool, json.dumps(arguments), *flags)


def test_init_allows_the_detected_checks_and_overwrites_nothing(project):
    project.write({"Makefile": "test:\n\ttrue\ndeploy:\n\ttrue\n"})
    assert "allows make test" in project.harness("init").stdout
    assert explain(project, "cmd_run", argv=["make", "test"])["verdict"] == "allow"
    assert explain(project, "cmd_run", argv=["make", "deploy"])["verdict"] == "ask"
    project.write({FILE: "# mine"})
    assert "exists" in project.harness("init", exits=1).stderr
    assert project.read(FILE) == "# mine"


def test_the_examples_that_init_writes_are_valid(project):
    project.harness("init")
    project.write({FILE: re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", project.read(FILE))})
    assert "4 rules" in project.harness("policy", "check", FILE).stdout


def test_trust_pins_the_file_and_all_that_it_extends(project):
    def verdict():
        return explain(project, "fs_write", path="a", content="")["verdict"]

    assert "harness init" in project.harness("trust", exits=2).stderr
    team = "version = 1\nextends = 'coding'\n"
    project.write({FILE: "version = 1\nextends = 'team.toml'\n", "team.toml": team})
    assert "not trusted" in project.harness("policy", "check").stdout
    assert verdict() == "ask"
    assert "│ extends = 'coding'" in project.harness("trust").stdout
    assert verdict() == "allow"
    project.write({"team.toml": team + "defaults.command = 'allow'"})
    assert verdict() == "ask"
    project.write({"team.toml": "version = 1\nnonsense = 1"})
    assert "nonsense: unknown key" in project.harness("trust", exits=2).stderr


def test_check_runs_the_examples_and_names_expired_rules(project):
    rule = "[[allow]]\ncommands = ['pytest ...']\nexpires = 2020-01-01\n"
    said = project.harness("policy", "check", project.policy(rule + "matches = ['pytest -q']"))
    assert "1 rule, 1 example" in said.stdout
    assert "policy.toml:2 expired on 2020-01-01" in said.stdout
    broken = project.policy(rule + "not_matches = ['pytest']")
    assert ":2: allow[1]" in project.harness("policy", "check", "--policy", broken, exits=2).stderr


def test_explain_names_the_rule_and_neither_runs_nor_records(project):
    policy = project.policy(
        "extends = 'coding'\n[[allow]]\ncommands = ['touch ...']\n"
        "[[deny]]\ncommands = ['git push ...']\nreason = 'Open a pull request.'\n"
        "[upstreams.db]\ncommand = ['touch', 'started']"
    )
    call = ("cmd_run", '{"argv": ["git", "-C", ".", "push"]}')
    assert project.harness("policy", "explain", *call, "--policy", policy).stdout.splitlines() == [
        "deny  command git -C . push",
        f"      by [[deny]] at {policy}:5",
        "      Open a pull request.",
    ]
    for tool, arguments, expected in [
        ("cmd_run", {"argv": ["touch", "made"]}, "allow"),
        ("fs_write", {"path": "made", "content": ""}, "allow"),
        ("fs_read", {"path": "../outside"}, "ask"),
        ("fs_write", {"path": "../outside", "content": ""}, "deny"),
        ("db__query", {}, "ask"),
    ]:
        assert explain(project, tool, "--policy", policy, **arguments)["verdict"] == expected
    assert project.tree() == {}
    assert project.json("runs") == []


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("fs_reed", "{}", "Use one of: fs_read"),
        ("fs_read", "{path: a}", "not JSON"),
        ("fs_read", "[]", "JSON object"),
        ("fs_read", "{}", "path: Field required"),
    ],
)
def test_explain_says_what_is_wrong_with_its_input(project, tool, arguments, message):
    assert message in project.harness("policy", "explain", tool, arguments, exits=2).stderr


def test_the_shipped_schema_is_current_and_tells_good_from_bad(project):
    shipped = files("harness_policy").joinpath("policy.schema.json").read_text()
    fix = "harness policy schema > policy/harness_policy/policy.schema.json"
    assert shipped == project.harness("policy", "schema").stdout, f"Run: {fix}"
    validator = jsonschema.Draft202012Validator(json.loads(shipped))
    good = "version = 1\n[[allow]]\ncategory = ['write']\npaths = ['src/']"
    validator.validate(tomllib.loads(good))
    for wrong in (good.replace("paths", "path"), good.replace("write", "wirte"), "extends = 'ask'"):
        assert not validator.is_valid(tomllib.loads(wrong))
