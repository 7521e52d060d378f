"""A prompt or a schema past its limit is refused before anything starts."""

import json

import pytest

from harness_bridge import Bridge, BridgeError
from harness_bridge.toolset.json_schema import JsonSchema
from harness_tools.errors import ToolError

RUN = ("run", "claude", "--policy", "coding")


def nested(depth):
    return '{"items": ' * (depth - 1) + "{}" + "}" * (depth - 1)


def test_a_prompt(project):
    done = project.harness(*RUN, exits=2, stdin="x" * (17 << 20))
    assert "The prompt is over 16 MB" in done.stderr


async def test_a_hosts_prompt_counts_in_bytes(project):
    async with Bridge(project.root, policy="coding") as bridge:
        with pytest.raises(BridgeError, match="over 16 MB"):
            await bridge.start("claude", "é" * (8 << 20) + ".")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (nested(101), "over 100 levels"),
        (nested(500_000), "nested too deeply"),
        (json.dumps({"title": "x" * (1 << 20)}), "over 1 MB"),
        (" " * (17 << 20), "over 16 MB"),
    ],
    ids=["deep", "too deep to parse", "large", "too large to read"],
)
def test_a_schema(project, text, problem):
    project.write({"schema.json": text})
    assert problem in project.harness(*RUN, "Hi.", "--schema", "schema.json", exits=2).stderr
    assert project.json("runs") == []


def test_a_schema_at_the_limit_checks_its_deepest_level():
    schema = JsonSchema(json.loads(nested(100).replace("{}", '{"type": "null"}')))
    schema.check_references()
    with pytest.raises(ToolError, match="1 is not of type 'null'"):
        schema.require(json.loads("[" * 99 + "1" + "]" * 99), "output")
