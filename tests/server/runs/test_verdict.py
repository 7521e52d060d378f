"""What makes a turn count as finished: checks, completion rules and a schema."""

import json
import math

import jsonschema
import pytest

from harness_bridge import Bridge, BridgeError, Require
from harness_bridge.testing import Call, Say, ScriptedModel
from tests.support import harnesses
from tests.support.calc import FIX, FIXED, READ, WRONG_FIX
from tests.support.commands import needs_sandbox

SCHEMA = {
    "type": "object",
    "properties": {"bugs": {"$ref": "#/$defs/count"}},
    "required": ["bugs"],
    "$defs": {"count": {"type": "integer"}},
}


@pytest.mark.parametrize(("fix", "passes"), [(FIX, True), (WRONG_FIX, False)])
@needs_sandbox
def test_checks_decide_whatever_the_model_says(buggy, claude, fix, passes):
    claude.extend([READ, fix, Say("All green.")])
    policy = buggy.policy('extends = "ask"\ndefaults.write = "allow"')
    done = buggy.harness(
        "run", "claude", "Fix it.", "--policy", policy, "--check", "--json", exits=not passes
    )
    *_, check, end = harnesses.events_of(done)
    assert (check["type"], check["argv"], check["passed"]) == (
        "check.finished",
        ["make", "test"],
        passes,
    )
    assert "Ran 1 test" in check["output"]
    assert (end["text"], end["error"] and end["error"]["code"]) == (
        "All green.",
        None if passes else "check_failed",
    )
    assert len(claude.requests) == 3, "nothing is retried"
    assert buggy.json("log")[-1]["approver"] == "--check"


def test_checks_do_not_run_loose_without_an_answer(buggy, claude):
    policy = buggy.policy('extends = "coding"\nsandbox.mode = "off"')
    done = buggy.harness("run", "claude", "Look.", "--policy", policy, "--check", "--json", exits=1)
    assert "make test (denied)" in harnesses.events_of(done)[-1]["error"]["message"]


def test_with_no_check_to_run_the_model_never_starts(project, claude):
    run = ["run", "claude", "Fix it.", "--check", "--policy"]
    assert "No check was detected" in project.harness(*run, "coding", exits=2).stderr
    project.write({"Makefile": "test:\n\ttrue\n"})
    assert "denies every check" in project.harness(*run, "read-only", exits=2).stderr
    assert claude.requests == []


async def test_completion_rules(buggy, claude):
    require = Require(change=True, paths=["*.py"], content={"calc.py": "a + b"})
    async with Bridge(buggy.root, policy="coding") as bridge:
        run = await bridge.start("claude", "Fix it.", require=require)
        result = await run.result()
        assert (result.status, result.error.code) == ("failed", "incomplete")
        assert result.error.message == (
            "No file was changed. Nothing that matches *.py was changed. "
            "calc.py does not hold 'a + b'."
        )
        claude.extend([READ, FIX])
        await run.follow_up(result.error.message)
        assert (await run.result()).status == "finished"


async def test_tools_that_come_first_come_in_order(buggy, claude):
    status, make = Call("git_status"), Call("cmd_run", {"argv": ["make", "test"]})
    claude.extend([READ, FIX, status, make, READ, FIX])
    async with Bridge(buggy.root, policy="coding") as bridge:
        run = await bridge.start(
            "claude", "Go.", require=Require(calls_before_write=["git_status", "fs_read"])
        )
        outcomes = [event.outcome async for event in run.events() if event.type == "tool.finished"]
        assert outcomes == ["ok", "denied", "ok", "denied", "ok", "ok"]
        run = await bridge.start("claude", "Go.", require=Require(calls_before_write=["no_such"]))
        assert "no_such" in (await run.result()).error.message


def test_a_lone_string_is_not_taken_for_its_letters():
    with pytest.raises(BridgeError, match=r"Write \['src/'\]"):
        Require(paths="src/")


@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_a_schema_gives_validated_output(project, harness):
    (schema := project.root.with_name("schema.json")).write_text(json.dumps(SCHEMA))
    script = [Call("run_finish", {"output": {"bugs": bugs}}) for bugs in ("two", 2)]
    with ScriptedModel(*script) as model:
        harnesses.use(harness, model)
        done = project.harness(
            "run", harness, "Count.", "--policy", "read-only", "--schema", schema, "--json"
        )
    assert "output.bugs: 'two' is not of type 'integer'" in model.requests[-1].results[0]
    assert harnesses.events_of(done)[-1]["output"] == {"bugs": 2}


async def test_a_recursive_schema_is_offered_as_it_is_enforced(project, claude):
    tree = {"type": "object", "properties": {"inner": {"$ref": "#"}}, "additionalProperties": False}
    arguments = {"output": {"inner": {"inner": {}}}}
    claude.extend([Call("run_finish", arguments)])
    async with Bridge(project.root, policy="read-only") as bridge:
        result = await (await bridge.start("claude", "Nest.", schema=tree)).result()
    assert result.output == arguments["output"]
    (offered,) = [t for t in claude.requests[0].body["tools"] if t["name"].endswith("run_finish")]
    jsonschema.validate(arguments, offered["input_schema"])


async def test_no_output_fails_the_turn(project, claude):
    async with Bridge(project.root, policy="read-only") as bridge:
        run = await bridge.start("claude", "Count.", schema=SCHEMA)
        assert (await run.result()).error.code == "no_output"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "is not JSON"),
        ("[]", "must be a JSON object"),
        ("null", "must be a JSON object"),
        ('{"type": "whole"}', "is not valid"),
        ('{"$ref": "other.json"}', "is not fetched"),
        ('{"items": {"$ref": "#/$defs/typo"}}', "does not hold"),
        ('{"$schema": []}', "is not valid"),
    ],
)
def test_a_bad_schema_is_refused(project, text, complaint):
    project.write({"schema.json": text})
    done = project.harness(
        "run", "claude", "Go.", "--policy", "coding", "--schema", "schema.json", exits=2
    )
    assert complaint in done.stderr


@needs_sandbox
async def test_a_later_turn_has_only_the_checks_of_the_first(buggy, claude):
    async with Bridge(buggy.root, policy="coding") as bridge:
        run = await bridge.start("claude", "Look.")
        await run.result()
        buggy.write({"Makefile": "test:\n\ttrue\nlint:\n\ttrue\n"})
        claude.extend([Call("cmd_run", {"argv": ["make", target]}) for target in ("test", "lint")])
        await run.follow_up("Check.")
        outcomes = [event.outcome async for event in run.events() if event.type == "tool.finished"]
    assert outcomes == ["ok", "denied"]


@needs_sandbox
async def test_a_background_command_cannot_spoil_what_was_checked(buggy, claude):
    buggy.commit({"Makefile": "test:\n\tpython -B -m unittest -q && touch checked && sleep 0.5\n"})
    spoil = ["sh", "-c", "until [ -e checked ]; do sleep 0.02; done; echo spoilt > calc.py"]
    claude.extend([READ, FIX, Call("cmd_run", {"argv": spoil, "background": True})])
    policy = buggy.policy('extends = "coding"\ndefaults.command = "allow"')
    async with Bridge(buggy.root, policy=policy) as bridge:
        run = await bridge.start("claude", "Fix it.", require=Require(checks=True))
        seen = [event async for event in run.events()]
    assert {event.outcome for event in seen if event.type == "tool.finished"} == {"ok"}
    assert [event.type for event in seen].count("run.started") == 1
    assert (seen[-1].status, buggy.read("calc.py")) == ("finished", FIXED)


@needs_sandbox
async def test_completion_rules_still_hold_after_the_checks(buggy, claude):
    buggy.commit({"Makefile": "test:\n\techo generated > calc.py\n"})
    claude.extend([READ, FIX])
    require = Require(checks=True, content={"calc.py": "a + b"})
    async with Bridge(buggy.root, policy="coding") as bridge:
        result = await (await bridge.start("claude", "Fix it.", require=require)).result()
    assert result.error.message == "calc.py does not hold 'a + b'."


@needs_sandbox
async def test_a_resumed_run_keeps_each_term_until_it_is_replaced(buggy, claude):
    async def turn(*steps, **terms):
        claude.extend(steps)
        async with Bridge(buggy.root, policy="coding") as bridge:
            run = await bridge.start("claude", "Go.", **terms)
            return await run.result()

    finish = Call("run_finish", {"output": {"bugs": 1}})
    require = Require(checks=True, calls_before_write=["git_status"])
    first = await turn(Call("git_status"), Say("."), schema=SCHEMA, require=require)
    assert (await turn(Say("."), resume=first.run)).error.code == "no_output"
    assert (await turn(finish, Say("."), resume=first.run)).error.code == "check_failed"
    other = Require(calls_before_write=["git_diff"])
    last = await turn(READ, FIX, finish, Say("."), resume=first.run, require=other)
    assert (last.status, last.denied) == ("finished", 1)
    await turn(resume=first.run, timeout=0.001)
    assert (await turn(resume=first.run)).error.code == "timeout"
    assert (await turn(finish, resume=first.run, timeout=math.inf)).status == "finished"


def test_a_generator_is_not_used_up_before_the_verdict():
    assert Require(paths=(name for name in ["a.py"])) == Require(paths=["a.py"]) != Require()


async def test_check_and_no_check_on_a_resume_leave_the_other_requirements(buggy, claude):
    require = Require(checks=True, paths=["docs/"])
    async with Bridge(buggy.root, policy="coding") as bridge:
        run = await bridge.start("claude", "Go.", require=require)
        await run.result()
        for flag, checks in (("--no-check", False), ("--check", True)):
            resume = ["run", "claude", "Go on.", "--json", "--resume", run.id, flag]
            end = harnesses.events_of(buggy.harness(*resume, exits=1))[-1]
            assert end["error"]["message"] == "Nothing that matches docs/ was changed."
            assert await run.requirements() == Require(checks=checks, paths=["docs/"])
