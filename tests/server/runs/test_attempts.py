"""The host's own commands and function, and what goes back to the model when they fail."""

import asyncio
import json

import pytest

from harness_bridge import Attachment, Bridge, BridgeError, HostTool, Limits, Require, events
from harness_bridge.testing import Call, Say, ScriptedModel
from tests.support import harnesses
from tests.support.briefed import call, launch, marks
from tests.support.calc import FIX, READ, WRONG_FIX, edit
from tests.support.commands import needs_sandbox

DONE = Say("Done.")
UNITTEST = ("python", "-B", "-m", "unittest", "-q")


@needs_sandbox
async def test_each_kind_of_failure_goes_back_until_all_holds(buggy, claude):
    seen = []

    async def verify(attempt):
        seen.append(attempt)
        return None if "# sum" in (attempt.root / "calc.py").read_text() else "Add a comment."

    finish = Call("run_finish", {"output": 1})
    own = Call("cmd_run", {"argv": list(UNITTEST)})
    claude.extend([DONE, finish, DONE, READ, WRONG_FIX, finish, DONE])
    claude.extend([own, edit("a * b", "a + b"), finish, DONE, edit("+ b", "+ b  # sum"), finish])
    buggy.git("rm", "Makefile")
    buggy.git("mv", "test_calc.py", "testcalc.py")  # so that no check is detected
    require = Require(change=True, commands=[" ".join(UNITTEST)], verify=verify)
    policy = buggy.policy('extends = "ask"\ndefaults.write = "allow"')
    async with Bridge(buggy.root, policy=policy) as bridge:
        run = await bridge.start(
            "claude", "Fix it.", require=require, schema={"type": "integer"}, attempts=6
        )
        heard = [event async for event in run.events()]
        retries = [event for event in heard if isinstance(event, events.AttemptStarted)]
        assert [(e.attempt, e.attempts, e.error.code) for e in retries] == [
            (2, 6, "no_output"),
            (3, 6, "incomplete"),
            (4, 6, "check_failed"),
            (5, 6, "check_failed"),
        ]
        assert "AssertionError: 6 != 5" in retries[2].prompt
        assert 'name="report">\nAdd a comment.\n</' in retries[3].prompt
        conversation = json.dumps(claude.requests[-1].body["messages"])
        assert [e for e in retries if json.dumps(e.prompt)[1:-1] not in conversation] == []
        assert [e.type for e in heard if e.type.startswith("run.")] == [
            "run.started",
            "run.finished",
        ]
        end = heard[-1]
        assert (end.status, end.error, end.turn, end.output) == ("finished", None, 1, 1)
        assert [(a.run, a.number, a.changed_files, a.output) for a in seen] == [
            (run.id, number, ("calc.py",), 1) for number in (4, 5)
        ]
        assert seen[-1].diff == await run.diff()
        commands = [call.approver for call in await run.calls() if call.tool == "cmd_run"]
        assert commands == ["--check"] * 3, "the host's command is not offered to the model"

    async with Bridge(buggy.root) as bridge:
        stored = await bridge.get(run.id)
        assert [event async for event in stored.events()] == heard
        assert (await stored.requirements()).commands == (UNITTEST,)
        with pytest.raises(BridgeError, match="verify function, which is not stored"):
            await stored.follow_up("Go on.")


@needs_sandbox
def test_attempts_are_bounded_and_shown(buggy):
    with ScriptedModel(READ, WRONG_FIX, DONE, Say("I give up."), FIX) as model:
        harnesses.use("codex", model)
        flags = ["--policy", "coding", "--check", "--attempts", "2"]
        shown = buggy.harness("run", "codex", "Fix add().", *flags, exits=1).stdout
    assert (shown.count("Attempt 2 of 2"), shown.count("Run failed")) == (1, 1)
    assert len(model.requests) == 4
    last = json.dumps(model.requests[-1].body)
    assert "Fix add()." in last
    assert "AssertionError: 6 != 5" in last


async def test_the_limit_of_calls_spans_the_attempts(project):
    terms = {"require": Require(change=True), "limits": Limits(calls=2), "attempts": 9}
    end = (await launch(project, call("fs_find", pattern="*"), **terms)).end
    async with Bridge(project.root) as bridge:
        run = await bridge.get(end.run)
        retries = [e.attempt async for e in run.events() if isinstance(e, events.AttemptStarted)]
        assert [made.outcome for made in await run.calls()] == ["ok", "ok", "denied"]
    assert (end.error.code, retries) == ("limit", [2, 3])


@needs_sandbox
@pytest.mark.parametrize("outcome", ["true", "false"])
async def test_a_turn_that_a_check_took_past_its_limit_ends_there(project, outcome):
    require = Require(commands=[["sh", "-c", f"touch a b; {outcome}"]])
    told = await launch(project, require=require, limits=Limits(changed_files=1), attempts=2)
    assert (told.end.error.code, told.prompt.endswith("Go.")) == ("limit", True)


async def test_what_the_model_cannot_fix_fails_at_once(project, claude, caplog):
    async def verify(attempt):
        if attempt.turn == 1:
            raise ConnectionError("the password is hunter2")
        return False

    policy = project.policy('extends = "coding"\nsandbox.mode = "off"')
    async with Bridge(project.root, policy=policy) as bridge:
        run = await bridge.start("claude", "Go.", require=Require(verify=verify), attempts=3)
        raised = (await run.result()).error
        await run.follow_up("Go on.")
        returned = (await run.result()).error
        loose = Require(commands=[["touch", "ran"]])
        run = await bridge.start("claude", "Go on.", resume=run.id, require=loose)
        refused = (await run.result()).error
    assert [(error.code, error.message) for error in (raised, returned, refused)] == [
        ("check_failed", "Require.verify raised ConnectionError. See the host's log."),
        ("check_failed", "Require.verify returned a bool. Return what is wrong, or None."),
        ("check_failed", "Did not pass: touch ran (denied)."),
    ]
    assert (len(claude.requests), project.tree()) == (3, {})
    assert "hunter2" in caplog.text


async def test_mistakes_are_refused_before_a_model_starts(project):
    mistakes = [
        ({"commands": "make test"}, r"Write \['make test'\]"),
        ({"commands": ["make && rm x"]}, "no shell runs"),
        ({"commands": [[]]}, "a program and its arguments"),
        ({"commands": [["sleep", 1]]}, "must be strings"),
        ({"commands": [7]}, "a line or a list of words"),
        ({"commands": ["make test", "curl example.org"]}, "denies `curl example.org`"),
        ({"verify": "yes"}, "an async function"),
        ({"judge": True}, "a harness's id"),
        ({"judge": "judy"}, "no harness 'judy'"),
        ({"judge": "codex"}, "The judge is missing"),
    ]
    policy = project.policy('extends = "coding"\n[[deny]]\ncommands = ["curl ..."]')
    async with Bridge(project.root, policy=policy) as bridge:
        for fields, complaint in mistakes:
            with pytest.raises(BridgeError, match=complaint):
                await bridge.start("claude", "Go.", require=Require(**fields))
        with pytest.raises(BridgeError, match="Codex reports no cost"):
            await bridge.start(
                "claude", "Go.", require=Require(judge="codex"), limits=Limits(cost_usd=1)
            )
        for attempts in (0, 21, True, 1.5, "2"):
            with pytest.raises(BridgeError, match="whole number from 1 to 20"):
                await bridge.start("claude", "Go.", attempts=attempts)
        assert await bridge.runs() == []


async def test_a_hosts_function_that_awaits_something_cancelled_has_only_failed(project):
    async def stray(_):
        future = asyncio.get_running_loop().create_future()
        future.cancel()
        await future

    async def fetch() -> str:
        """Fetch it."""
        return await stray(None)

    upstream = 'url = "http://127.0.0.1:9/mcp"\ntoken_from = "TOKEN"'
    tools = [HostTool(fetch, category="read"), HostTool(fetch, namespace="asked")]
    told = await launch(
        project,
        call("host__fetch"),
        call("asked__fetch"),
        policy=project.policy(f'extends = "coding"\n[upstreams.notes]\n{upstream}'),
        bridge={"tools": tools, "approver": stray, "credentials": stray},
        require=Require(verify=stray),
    )
    assert "awaited something cancelled" in told.notices
    assert "failed unexpectedly (StrayCancelError)" in str(told.results[0])
    assert "The approver failed." in str(told.results[1])
    assert told.end.error.message == "Require.verify raised StrayCancelError. See the host's log."


async def test_an_attempt_in_a_new_conversation_gets_the_request_again(project, claude):
    harnesses.write_home({".claude/projects": "a file, so that no conversation is stored"})
    terms = {"attachments": [Attachment("a", "MARK_attached")], "require": Require(change=True)}
    async with Bridge(project.root, policy="coding") as bridge:
        await (await bridge.start("claude", "MARK_request", attempts=2, **terms)).result()
    message = json.dumps(claude.requests[-1].body["messages"])
    assert ("attempt 2 of 2" in message, marks(message)) == (True, ["request", "attached"])
