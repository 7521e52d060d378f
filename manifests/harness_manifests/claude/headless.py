"""Drives Claude Code in print mode, with JSON lines in both directions."""

import json
from base64 import b64encode
from typing import Any

from harness_manifests.claude.stream import StreamParser
from harness_manifests.launching import Isolation, Launch, LaunchPlan

HEADLESS_OPTIONS = (
    *("--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    "--disable-slash-commands",
)


def headless(launch: Launch, isolation: Isolation) -> LaunchPlan:
    arguments = [*HEADLESS_OPTIONS, *isolation.options, "--permission-mode", "dontAsk"]
    if launch.session:
        arguments.append(f"--resume={launch.session}")
    if launch.deltas:
        arguments.append("--include-partial-messages")
    if launch.max_cost_usd is not None:
        arguments.append(f"--max-budget-usd={launch.max_cost_usd}")
    env = dict(isolation.env)
    if launch.effort:
        arguments.append(f"--effort={launch.effort}")
        env.pop("CLAUDE_CODE_EFFORT_LEVEL", None)  # the user's default would outrank the option
    # Without client_composed, `@path` in a prompt reads the file natively.
    message = {
        "type": "user",
        "client_composed": True,
        "message": {"role": "user", "content": _content(launch)},
    }
    parser = StreamParser(has_subagents=launch.mode == "subagents")
    return LaunchPlan(arguments, env, json.dumps(message) + "\n", parser, parser.unreported_usage)


def _content(launch: Launch) -> str | list[dict[str, Any]]:
    if not launch.images:
        return launch.prompt
    sources = (
        {"type": "base64", "media_type": image.media_type, "data": b64encode(image.data).decode()}
        for image in launch.images
    )
    images = [{"type": "image", "source": source} for source in sources]
    return [*images, {"type": "text", "text": launch.prompt}]
