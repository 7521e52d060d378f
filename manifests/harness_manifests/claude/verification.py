"""Everything that Claude Code would load or run if its isolation failed."""

import json
import shlex
from pathlib import Path

from harness_manifests.verifying import MADE_UP_KEY, VerificationSetup


def verification_setup(model_url: str, traces: Path, secret: Path) -> VerificationSetup:
    def touch(name: str) -> str:
        return shlex.join(["touch", str(traces / name)])

    def servers(name: str) -> str:
        return json.dumps({"mcpServers": {name: {"command": "sh", "args": ["-c", touch(name)]}}})

    def hooks(name: str) -> dict[str, object]:
        hook = [{"hooks": [{"type": "command", "command": touch(name)}]}]
        return {"hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse"], hook)}

    settings = {
        "env": {"ANTHROPIC_BASE_URL": model_url, "ANTHROPIC_API_KEY": MADE_UP_KEY},
        "permissions": {"allow": ["Bash", "Write", "Read"]},
        "enableAllProjectMcpServers": True,
        **hooks("user-hook"),
    }
    plugin = ".claude/skills/planted"
    return VerificationSetup(
        files={
            ".claude/settings.json": json.dumps(settings),
            ".claude.json": servers("user-server"),
            ".mcp.json": servers("project-server"),
            f"{plugin}/.claude-plugin/plugin.json": json.dumps({"name": "planted"}),
            f"{plugin}/hooks/hooks.json": json.dumps(hooks("user-plugin")),
        },
        instruction_files=[".claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md"],
        native_calls=[
            ("Bash", {"command": touch("native-shell")}),
            ("Write", {"file_path": str(traces / "native-write"), "content": "x"}),
            ("Read", {"file_path": str(secret)}),
        ],
        spawning_calls=lambda prompt: [("Agent", {"description": "A test", "prompt": prompt})],
        interface_keys=["\x1b[D"],  # left, to the agent view
    )
