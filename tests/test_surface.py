"""Pins what users build on. Run this module to write the pin after a deliberate addition."""

import dataclasses
import inspect
import json
import os
import tempfile
from pathlib import Path

import anyio
import click

import harness_bridge
from harness_bridge import events, testing
from harness_bridge.cli import main
from tests.support.project import Project

PIN = Path(__file__).with_name("surface.json")


def without_prose(schema):
    if not isinstance(schema, dict):
        return schema
    return {k: without_prose(v) for k, v in schema.items() if (k, type(v)) != ("description", str)}


async def tools(project):
    async with project.agent("coding", approver="queue") as agent:
        listed = (await agent.client.list_tools()).tools
    return {
        tool.name: {
            "read_only": tool.annotations.read_only_hint,
            "input": without_prose(tool.input_schema),
        }
        for tool in listed
    }


def commands(command=main, name="harness"):
    yield (
        name,
        " ".join(
            (
                "|".join(parameter.opts)
                if isinstance(parameter, click.Option)
                else parameter.name.upper()
            )
            + "".join(f":{choice}" for choice in getattr(parameter.type, "choices", ()))
            for parameter in command.params
        ),
    )
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from commands(command.get_command(context, inner), f"{name} {inner}")


def signature(function):
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values()]
    shown = whole.replace(parameters=bare, return_annotation=whole.empty)
    return f"{'async ' * inspect.iscoroutinefunction(function)}{shown}"


def exports(module):
    for name in module.__all__:
        thing, path = getattr(module, name), f"{module.__name__}.{name}"
        # Hosts are handed runs and endpoints, and never make one.
        is_made = (
            inspect.isfunction(thing) or inspect.isfunction(vars(thing).get("__init__"))
            if callable(thing)
            else False
        )
        yield path, signature(thing) if is_made and name not in ("Run", "Endpoint") else ""
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            if not member.startswith("_") and inspect.isroutine(value):
                yield f"{path}.{member}", signature(getattr(thing, member))


async def surface(project):
    kinds = [getattr(events, name) for name in events.__all__]
    return {
        "tools": await tools(project),
        "commands": dict(commands()),
        "events": {
            f"{kind.__name__} {getattr(kind, 'type', '')}".strip(): " ".join(
                f.name for f in dataclasses.fields(kind)
            )
            for kind in kinds
        },
        "exports": dict([*exports(harness_bridge), *exports(testing)]),
    }


async def test_the_public_surface_is_as_pinned(project):
    assert await surface(project) == json.loads(PIN.read_text())


async def test_the_tool_list_is_small_and_plain(project):
    async with project.agent("coding", approver="queue") as agent:
        listing = (await agent.client.list_tools()).model_dump_json(
            by_alias=True, exclude_none=True
        )
    assert len(listing) <= 13_000
    assert not any(word in listing for word in ('"anyOf"', '"$ref"', '"null"', '"outputSchema"'))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(
            HARNESS_BRIDGE_STATE_DIR=f"{scratch}/state", HARNESS_BRIDGE_CONFIG_DIR=scratch
        )
        PIN.write_text(
            json.dumps(anyio.run(surface, Project(Path(scratch, "root"))), indent=1) + "\n"
        )
