"""The real harness programs, signed in with a made-up key to a scripted model."""

import json
import os
from pathlib import Path

import pytest

from tests.support.project import CHECKOUT

KEY = "made-up-key"
MODULES = CHECKOUT / ".harnesses" / "node_modules"
_PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-*/claude",
    "codex": "@openai/codex/bin/codex.js",
    "opencode": "opencode-*/bin/opencode",
}


def from_npm(pattern):
    found = sorted(MODULES.glob(pattern))
    if not found:
        pytest.skip(f"{pattern} is not installed; `make test` installs it where there is npm")
    return found[0]


def install(harness):
    """Put the program on the test's PATH, as an installer would. Returns where it is."""
    link = Path.home() / "bin" / harness
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(from_npm(_PROGRAMS[harness]))
    os.environ["PATH"] = f"{link.parent}{os.pathsep}{os.environ['PATH']}"  # undone by `home`
    return link


def sign_in(harness, model):
    """Write the key and the model's address into the user's own configuration."""
    files = {
        "claude": {
            ".claude/settings.json": json.dumps(
                {
                    "model": "claude-users-choice",
                    "env": {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY},
                }
            )
        },
        "codex": {
            ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
            ".codex/config.toml": f'model = "gpt-5.5"\nopenai_base_url = "{model.url}/v1"\n',
        },
    }[harness]
    for name, text in files.items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(text)


def use(harness, model):
    install(harness)
    sign_in(harness, model)


def events_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]
