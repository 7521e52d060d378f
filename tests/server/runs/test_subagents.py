"""Sub-agents in `harness run`: only on request, and with only the bridge."""

import json

import pytest

from harness_bridge.testing import Call, NativeCall, Say, ScriptedModel
from harness_manifests import adapter, manifests
from tests.support import harnesses


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_subagent_works_through_the_same_gate(harness, project, home):
    project.write({"AGENTS.md": "Always mind the gap.\n", ".env": "KEY=1\n"})
    childs_steps = [
        Call("fs_read", {"path": ".env"}),
        Call("fs_write", {"path": "child.txt", "content": "x"}),
        Say("The child's report."),
    ]
    childs_requests = []

    def as_child(request):
        if "Delegate this" not in json.dumps(request.body):
            childs_requests.append(request)
            return childs_steps[len(request.results)]
        return None

    spawning = adapter(harness).verification_setup("", home, home).spawning_calls("Write a file")
    steps = [*(NativeCall(*call) for call in spawning), Say("Delegated.")]
    with ScriptedModel(*steps, aside=as_child) as model:
        harnesses.use(harness, model, "subagents")
        options = ["--policy", "coding", "--subagents", "--json"]
        end = harnesses.events_of(project.harness("run", harness, "Delegate this", *options))[-1]
    assert (end["text"], end["changed_files"], end["denied"]) == ("Delegated.", ["child.txt"], 1)
    assert "Always mind the gap." in json.dumps(childs_requests[0].body)
    offered = {tool for r in model.requests for tool in r.tools if "bridge_" not in tool}
    assert offered == set(manifests()[harness].kept_tools("subagents"))


def test_a_native_tool_beside_the_subagents_fails_verification(project):
    harnesses.install_wrapper(
        "claude",
        "if '--tools' in argv: argv[argv.index('--tools') + 1] += ',Read'",
    )
    done = project.harness("verify", "claude", "--mode", "subagents", "--json", exits=1)
    points = {point["name"]: point for point in json.loads(done.stdout)[0]["points"]}
    assert points["tools"]["detail"] == "the model is also offered: Read"
    assert "sub-agents" not in points


@pytest.mark.parametrize("harness", ["opencode", "cursor"])
def test_other_harnesses_have_none(harness, project):
    done = project.harness("run", harness, "Hi.", "--policy", "coding", "--subagents", exits=2)
    assert "sub-agents cannot be limited to the bridge" in done.stderr
    assert project.json("runs") == []
