"""Attaching: the program, started by hand, calls the bridge, and the user's files stay theirs."""

import json
import os
import subprocess

import pytest

from harness_bridge.testing import Call, ScriptedModel
from tests.support import cursor_agent, harnesses

WRITE = {"path": "new.txt", "content": "new\n"}
BY_HAND = {
    "claude": ["claude", "--print", "Write it."],
    "codex": ["codex", "exec", "--model=gpt-5.5", "Write it."],
    "cursor": ["cursor-agent", "-p", "--trust", "--output-format", "stream-json"],
    "opencode": ["opencode", "run", "--title", "test", "Write it."],
}
USERS_FILES = {
    ".claude/settings.local.json": '{\n    "permissions": {"allow": ["Bash(ls)"]}\n}\n',
    ".cursor/mcp.json": '{"mcpServers": {"mine": {"command": "true", "args": []}}}',
    "opencode.jsonc": '{\r\n\t"$schema": "https://opencode.ai/config.json",\r\n'
    '\t// ask me first\r\n\t"permission": {"*": "ask"}, /* always */\r\n}\r\n',
}


@pytest.mark.parametrize("harness", BY_HAND)
def test_attaches_once_works_and_detaches_without_a_trace(harness, project, home, monkeypatch):
    project.commit({})
    project.write(USERS_FILES)
    monkeypatch.setenv("HARNESS_BRIDGE_STATE_DIR", str(home / "own state"))
    monkeypatch.setenv("HARNESS_BRIDGE_CONFIG_DIR", str(home / "own config"))
    harnesses.write_home({"own config/policy.toml": 'version = 1\nextends = "coding"'})
    with ScriptedModel(Call("fs_write", WRITE)) as model:
        if harness == "cursor":
            cursor_agent.install({"call": "fs_write", "arguments": WRITE})
            monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
        else:
            harnesses.install(harness)
            harnesses.sign_in(harness, model)
        codex = home / ".codex/config.toml"
        codex.parent.mkdir(exist_ok=True)
        with codex.open("a") as file:
            file.write("# my comment\n")
        before = project.tree(), codex.read_text()

        assert "would be attached" in project.harness("attach", harness, "--dry-run").stdout
        assert (project.tree(), codex.read_text()) == before
        printed = " ".join(project.harness("attach", harness).stdout.split())
        assert "is now attached" in printed
        assert "go round the policy and even answer the queue" in printed
        assert "To turn those off, " in printed
        attached = project.tree(), codex.read_text()
        assert "is already attached" in project.harness("attach", harness).stdout
        assert (project.tree(), codex.read_text()) == attached

        env = {name: value for name, value in os.environ.items() if "BRIDGE" not in name}
        env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        subprocess.run(BY_HAND[harness], cwd=project.root, env=env, input=b"", timeout=120)

    assert project.read("new.txt") == "new\n"
    assert [call["tool"] for call in project.json("log")] == ["fs_write"]
    (project.root / "new.txt").unlink()
    assert "is detached" in project.harness("detach", harness).stdout
    assert project.tree() == before[0]
    assert "# my comment" in codex.read_text()
    assert "bridge" not in codex.read_text()
    assert "was not attached" in project.harness("detach", harness).stdout


def test_attaching_again_with_other_options_replaces_the_entry(project, home):
    harnesses.install("claude")
    project.harness("attach", "claude")
    project.policy('extends = "coding"')
    project.harness("attach", "claude", "--policy", "../project-policy.toml", "--call-budget", 90)
    projects = json.loads((home / ".claude.json").read_text())["projects"]
    entry = projects[str(project.root)]["mcpServers"]["bridge"]
    policy = str(home.with_name("project-policy.toml"))
    assert entry["args"][-4:] == ["--policy", policy, "--call-budget", "90"]
    assert entry["timeout"] > 90_000


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({".cursor/cli.json": "{"}, "cli.json cannot be read"),
        ({".cursor/cli.json": '{"permissions": []}'}, "is not a JSON object"),
        ({".cursor/mcp.json": '{"mcpServers": {"bridge": {"url": "x"}}}'}, "did not write"),
    ],
)
def test_a_file_that_cannot_be_changed_safely_leaves_all_as_it_was(project, files, complaint):
    cursor_agent.install()
    project.write(files)
    before = project.tree()
    for command in ("attach", "detach"):
        assert complaint in project.harness(command, "cursor", exits=2).stderr
        assert project.tree() == before


def test_a_repositorys_link_cannot_steer_the_write(project, home):
    cursor_agent.install()
    (project.root / ".cursor").symlink_to(home)
    assert "leads out of the root" in project.harness("attach", "cursor", exits=2).stderr
    assert not (home / "mcp.json").exists()


def test_refuses_what_could_not_work(project):
    assert "is not installed" in project.harness("attach", "opencode", exits=1).stderr
    assert "at most 45" in project.harness("attach", "cursor", "--call-budget", 99, exits=2).stderr
    assert "missing" in project.harness("attach", "cursor", "--policy", "missing", exits=2).stderr
    assert project.tree() == {}
