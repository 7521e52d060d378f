"""harness discover"""

import json
from collections.abc import Iterator
from dataclasses import asdict

import anyio
import click

from harness_bridge import discovery, locations
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.discovery import Harness
from harness_manifests import manifests

_STYLES = {"signed in": "green", "verified": "green", "signed out": "yellow", "failed": "red"}


@click.command()
@root_option
@click.option("--skills", is_flag=True, help="List the skills that the harnesses see, instead.")
@json_option
def discover(root: str, skills: bool, as_json: bool) -> None:
    """List the harnesses: version, login, models, and whether their isolation is verified."""
    if skills:
        _list_skills(root, as_json)
        return
    found = anyio.run(discovery.discover, root)
    if as_json:
        click.echo(json.dumps([asdict(harness) for harness in found], indent=2))
        return
    notes = [note for harness in found for note in _notes(harness)]
    _print_table(["ID", "Name", "Version", "Login", "Models", "Isolation"], map(_row, found), notes)


def _row(harness: Harness) -> list[str]:
    if not harness.installed:
        return [harness.id, harness.name, "not installed"]
    login, models = harness.auth.replace("_", " "), str(len(harness.models) or "unknown")
    return [
        harness.id,
        harness.name,
        harness.version or "unknown",
        login,
        models,
        harness.isolation,
    ]


def _notes(harness: Harness) -> Iterator[str]:
    manifest = manifests()[harness.id]
    if not harness.installed:
        yield f"To install {harness.name}: {manifest.how_to('install')}"
        for app in harness.desktop_apps:
            yield f"{app} is a desktop app, which cannot be launched as a harness."
    elif harness.auth == "signed_out":
        yield f"To sign in to {harness.name}: {manifest.how_to('sign_in')}"
    if harness.isolation == "failed":
        yield f"To see why {harness.name} failed: harness verify {harness.id}"
    if harness.caveat:
        yield harness.caveat


def _list_skills(root: str, as_json: bool) -> None:
    from harness_bridge.skills import skills

    found = skills(locations.workspace_root(root))
    if as_json:
        click.echo(json.dumps([asdict(skill) for skill in found], indent=2, default=str))
    elif found:
        rows = ([s.name, s.origin, ", ".join(s.harnesses), s.description] for s in found)
        _print_table(["Skill", "From", "Seen by", "Description"], rows, [])
    else:
        click.echo("No harness has a skill here.")


def _print_table(headings: list[str], rows: Iterator[list[str]], notes: list[str]) -> None:
    # Imported here, so that --json does not wait for them.
    from rich.table import Column, Table
    from rich.text import Text

    from harness_bridge.cli.terminal import one_line, open_console

    table = Table(*(Column(title, overflow="fold") for title in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(one_line(cell), _STYLES.get(cell, "")) for cell in row))
    console = open_console()
    console.print(table)
    if notes:
        console.print("\n" + "\n".join(map(one_line, notes)), style="dim", soft_wrap=True)
