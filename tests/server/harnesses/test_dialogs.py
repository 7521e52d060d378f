"""Approvals in the attached programs' own dialogs, on a terminal of 80 by 24."""

import re
import time

import pytest

from harness_bridge.testing import Call, Say, ScriptedModel
from tests.support import harnesses
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until

ENTER, RIGHT, F6 = "\r", "\x1b[C", "\x1b[17~"
EDIT = {"path": "cart.py", "old": "prices[1:]", "new": "prices"}
LONG = {"path": "long.txt", "content": "".join(f"line {n}\n" for n in range(40))}
INTERFACES = {
    "claude": {
        "arguments": ["--permission-mode", "manual"],
        "ready": "esc to cancel",
        "approve": [ENTER, ENTER],
        "decline": [ENTER, RIGHT, ENTER],
        "cut": "Only 10 of 43 lines are below",
    },
    "codex": {
        "arguments": ["--no-daemon", "Fix it."],
        "ready": "enter to submit",
        "approve": [ENTER],
        "decline": [F6],
        "cut": "If you see no “└ End” below, this is cut",
    },
}


def skip_first_run(project, home):
    harnesses.write_home(
        {
            ".claude.json": {
                "hasCompletedOnboarding": True,
                "customApiKeyResponses": {"approved": [harnesses.KEY]},
                "projects": {str(project.root): {"hasTrustDialogAccepted": True}},
            }
        }
    )
    config = home / ".codex/config.toml"
    if config.exists():  # with a model that it knows, Codex first offers a newer one
        config.write_text(
            config.read_text().replace("gpt-5.5", "users-choice")
            + "check_for_update_on_startup = false\n"
            + f'[projects."{project.root}"]\ntrust_level = "trusted"\n'
        )


def press(terminal, keys):
    for key in keys:
        time.sleep(1)  # keys that come together are taken for a paste
        terminal.type(key)


class MainModel(ScriptedModel):
    """Keeps the script from requests without tools, such as the one for a title."""

    def _step_for(self, request):
        return super()._step_for(request) if request.tools else Say("Title")


@pytest.mark.parametrize("harness", INTERFACES)
def test_enter_approves_and_the_queue_may_come_first(harness, project, home):
    interface = INTERFACES[harness]
    project.commit({"cart.py": "def total(prices):\n    return sum(prices[1:])\n"})
    steps = [Call("fs_read", {"path": "cart.py"}), Call("fs_edit", EDIT), Call("fs_write", LONG)]
    with MainModel(*steps, Say("All finished.")) as model:
        program = harnesses.install(harness)
        harnesses.sign_in(harness, model)
        skip_first_run(project, home)
        project.harness("attach", harness, "--policy", "supervised")
        arguments = interface["arguments"]
        with Terminal(project, *arguments, program=program, columns=80, rows=24) as terminal:
            if harness == "claude":  # it sends a first prompt without waiting for a slow server
                terminal.see("manual mode on")
                wait_until(lambda: project.json("runs"))
                press(terminal, ["/mcp", ENTER])
                terminal.see(lambda: re.search(r"bridge.*\d+ tools", "\n".join(terminal.lines)))
                press(terminal, ["\x1b", "Fix it.", ENTER])
            for text in (
                "Allow: write cart.py (+1 -1)",
                "│ -    return sum(prices[1:])",
                "│ +    return sum(prices)",
                interface["ready"],
            ):
                terminal.see(text)
            press(terminal, interface["approve"])
            for text in ("Allow: write long.txt (+40 -0)", interface["cut"], "+line 3"):
                terminal.see(text)
            assert project.read("cart.py") == "def total(prices):\n    return sum(prices)\n"

            (request,) = project.json("approvals")
            project.harness("approve", request["id"])
            wait_until((project.root / "long.txt").exists)
            press(terminal, interface["decline"])
            terminal.see("All finished.")
    assert "was already approved elsewhere" in model.requests[-1].results[-1]
    done = [(c["tool"], c["approver"]) for c in project.json("log") if c["outcome"] == "ok"]
    assert done == [("fs_read", None), ("fs_edit", "client"), ("fs_write", "queue")]
