"""Recipes instruct the model, add requirements, and can only tighten the policy."""

import json

import pytest

from harness_bridge import Bridge, BridgeError, Require
from harness_bridge.base import locations
from harness_bridge.testing import Call, Say
from tests.support import harnesses
from tests.support.calc import BUGGY, FIX, FIXED, READ, WRONG_FIX
from tests.support.commands import needs_sandbox

READ_ONLY = ["plan", "research", "review", "security"]
MIGRATE = """version = 1
instructions = '''
Leave the tests alone. Grüße.
'''
[require]
paths = ["calc.py"]
[[deny]]
category = "write"
paths = ["test_*.py"]
reason = "The tests are the specification."
[[ask]]
category = "write"
paths = ["*.sql"]
"""


def write(path):
    return Call("fs_write", {"path": path, "content": "changed\n"})


def own_recipe(name, data):
    path = locations.config_folder() / "recipes" / f"{name}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


@needs_sandbox
def test_a_plan_needs_no_policy_and_stays_read_only_until_another_recipe(buggy, claude):
    def turn(*flags, steps, exits=0):
        claude.extend([*steps, Say("Done.")])
        done = buggy.harness("run", "claude", "Fix add().", "--json", *flags, exits=exits)
        return harnesses.events_of(done)

    turn("--recipe", "plan", steps=[READ])
    assert "Plan the work, and change nothing" in json.dumps(claude.requests[0].body["messages"])

    everything = 'extends = "coding"\n[defaults]\ncommand = "allow"\ncommit = "allow"'
    start, *_ = turn("--continue", "--policy", buggy.policy(everything), steps=[])
    assert "keeps its read-only recipe plan" in start["notices"][-1]
    offered = {name.rpartition("__")[2] for name in claude.requests[-1].tools}
    assert {"fs_read", "git_diff", "web_fetch"} <= offered
    assert not offered & {"fs_edit", "cmd_run", "git_commit", "git_push", "project_remember"}
    assert buggy.read("calc.py") == BUGGY

    *_, end = turn("--continue", "--recipe", "code", steps=[WRONG_FIX], exits=1)
    assert end["error"]["message"].endswith("make test (failed).")
    assert "Never weaken a test" in json.dumps(claude.requests[-1].body["messages"])


async def test_a_users_recipe_tightens_and_outlasts_its_file(buggy, claude):
    path = own_recipe("migrate", MIGRATE.replace("\n", "\r\n").encode("utf-16"))
    claude.extend([write("test_new.py"), write("new.sql"), write("notes.txt"), Say("Done.")])
    policy = buggy.policy('extends = "coding"\n[[deny]]\ncategory = "write"\npaths = ["*.txt"]')
    async with Bridge(buggy.root, policy=policy) as bridge:
        run = await bridge.start("claude", "Go.", recipe="migrate", require=Require(change=True))
        ends = [event async for event in run.events() if event.type.endswith(".finished")]
        assert [(end.decision, end.outcome) for end in ends[:2]] == [
            ("deny", "denied"),
            ("ask", "denied"),
        ]
        assert ends[0].rule == f"[[deny]] at {path}:7"
        assert ends[2].outcome == "denied", "the policy's own rules still hold"
        assert ends[3].error.message == (
            "Nothing that matches calc.py was changed. No file was changed."
        )
        sent = json.dumps(claude.requests[0].body["messages"], ensure_ascii=False)
        assert "Leave the tests alone. Grüße." in sent

    path.unlink()
    async with Bridge(buggy.root) as bridge:
        claude.extend([write("test_new.py"), READ, FIX, Say("Done.")])
        end = await (await bridge.start("claude", "Go on.", resume=run.id)).result()
        assert (end.status, end.denied, buggy.read("calc.py")) == ("finished", 1, FIXED)
        claude.extend([write("test_new.py")])
        end = await (await bridge.start("claude", "More.", resume=run.id, recipe="none")).result()
        assert (end.status, end.changed_files) == ("finished", ("test_new.py",))


async def test_a_project_without_checks_can_use_code_and_is_told(project, claude):
    claude.extend([write("a.txt")])
    async with Bridge(project.root, policy="coding") as bridge:
        run = await bridge.start("claude", "Go.", recipe="code")
        *_, notice, end = [event async for event in run.events()]
    assert (notice.text.startswith("No check ran"), end.status) == (True, "finished")


async def test_which_built_in_recipes_need_no_policy(project):
    async with Bridge(project.root) as bridge:
        for name in ("code", "debug", "frontend", "document"):
            with pytest.raises(BridgeError, match="nobody can be asked"):
                await bridge.start("claude", "Go.", recipe=name)
        for name in READ_ONLY:
            with pytest.raises(BridgeError, match=f"{name} is read-only"):
                await bridge.start("claude", "Go.", recipe=name, require=Require(change=True))
            own_recipe(name, "version = 1")
            with pytest.raises(BridgeError, match="replaces a read-only recipe"):
                await bridge.start("claude", "Go.", recipe=name)
        assert await bridge.runs() == []


async def test_a_recipe_that_loosens_or_is_faulty_is_refused(project):
    faults = {
        '[[allow]]\ncategory = "write"': "only adds ask and deny rules; move allow to a policy",
        'extends = "coding"': "move extends to a policy",
        'defaults.write = "allow"': "move defaults to a policy",
        'sandbox.mode = "off"': "move sandbox to a policy",
        '[[ask]]\ncommands = ["curl ..."]\nnetwork = true': "grants the network",
        'require.commands = ["sh evil.sh"]': "a recipe starts nothing",
        'require.judge = "codex"': "a recipe starts nothing",
        "readonly = true": "readonly: unknown key; did you mean 'read_only'",
        "require.check = true": "require.check: unknown key; did you mean 'checks'",
        'require.checks = "yes"': 'write true, false or "if-any"',
        "require.checks = true": r'No check was detected.* "if-any" in .*r\.toml',
        'require.calls_before_write = [""]': r"r\.toml: .* is empty",
        'read_only = true\nrequire.checks = "if-any"': "no change or check can be required",
        'require = "tests"': "require: ",
        f'[[deny]]\ncategory = "write"\npaths = ["{project.root}/a"]': "paths start at the root",
        f'instructions = "{"x" * 70_000}"': "over 64 kB",
        "Fix the bug.": "not valid TOML",
    }
    path = project.root.with_name("r.toml")
    async with Bridge(project.root, policy="coding") as bridge:
        for text, complaint in faults.items():
            path.write_text(f"version = 1\n{text}")
            with pytest.raises(BridgeError, match=complaint):
                await bridge.start("claude", "Go.", recipe=path)
        choices = {
            "reveiw": "did you mean 'review'",
            "judge": "no recipe 'judge'; use one of: code, debug, document, frontend, plan, ",
            "gone.toml": "no recipe file",
            str(project.root): "no recipe file",
            "": "recipe is empty",
            7: "recipe must be",
        }
        for choice, complaint in choices.items():
            with pytest.raises(BridgeError, match=complaint):
                await bridge.start("claude", "Go.", recipe=choice)
        assert await bridge.runs() == []
