"""harness discover"""

import shutil
from collections.abc import Iterator

import anyio
import click

import harness_bridge
from harness_bridge import Harness
from harness_bridge.api.catalog import manifests
from harness_bridge.cli.options import json_option, root_option
from harness_bridge.cli.ui.formats import print_json

_WIDE = 74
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
    found = anyio.run(harness_bridge.discover, root)
    if as_json:
        print_json(found)
        return
    notes = [note for harness in found for note in _notes(harness)]
    headings = ["ID", "Name", "Version", "Login", "Models", "Isolation"]
    if shutil.get_terminal_size().columns < _WIDE:
        headings = ["ID", "Version", "Login", "Isolation"]
    rows = ([row.get(heading, "") for heading in headings] for row in map(_row, found))
    _print_table(headings, rows, notes)


def _row(harness: Harness) -> dict[str, str]:
    row = {"ID": harness.id, "Name": harness.name}
    if not harness.installed:
        return row | {"Version": "not installed"}
    return row | {
        "Version": harness.version or "unknown",
        "Login": harness.auth.replace("_", " "),
        "Models": str(len(harness.models) or "unknown"),
        "Isolation": harness.isolation,
    }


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
    from harness_bridge.api.skills import list_skills

    found = list_skills(root)
    if as_json:
        print_json(found)
    elif found:
        rows = ([s.name, s.origin, ", ".join(s.harnesses), s.description] for s in found)
        _print_table(["Skill", "From", "Seen by", "Description"], rows, [])
    else:
        click.echo("No harness has a skill here.")


def _print_table(headings: list[str], rows: Iterator[list[str]], notes: list[str]) -> None:
    # Imported here, so that --json does not wait for them.
    from rich.text import Text

    from harness_bridge.api.display import escape_line
    from harness_bridge.cli.ui.terminal import listing, open_console

    styled = ([Text(escape_line(cell), _STYLES.get(cell, "")) for cell in row] for row in rows)
    console = open_console()
    console.print(listing(headings, styled))
    if notes:
        console.print("\n" + "\n".join(map(escape_line, notes)), style="dim", soft_wrap=True)
