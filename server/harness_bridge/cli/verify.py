"""harness verify"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import anyio
import click
from rich.console import Console
from rich.text import Text

from harness_bridge.base import locations
from harness_bridge.cli.options import HARNESS, json_option, root_option
from harness_bridge.cli.ui.checklist import checklist
from harness_bridge.cli.ui.terminal import escape_line, open_console
from harness_bridge.errors import BridgeError, RefusalError
from harness_bridge.harnesses.installed import (
    empty_folder,
    locate,
    manifest_of,
    not_installed,
    project_folder,
)
from harness_bridge.harnesses.verification_cache import verification_cache
from harness_manifests import Manifest, manifests


@click.command()
@click.argument("harness", type=HARNESS, metavar="[ID]", required=False)
@root_option
@json_option
@click.pass_context
def verify(context: click.Context, harness: str | None, root: str, as_json: bool) -> None:
    """Show that an installed harness, as `harness run` starts it, has only the bridge.

    It runs against a scripted model on loopback, in a scratch home with a made-up key. No login
    and no network is used. Without ID, every installed harness is verified.
    """
    chosen = [manifest_of(harness)] if harness else list(manifests().values())
    console, results = open_console(), []
    for manifest in chosen:
        if result := anyio.run(_verify, manifest, project_folder(root)):
            results.append(result)
            if not as_json:
                _show(console, manifest, result)
    if not results:
        none = "No harness is installed. `harness discover` says how to get one."
        raise RefusalError(not_installed(chosen[0]) if harness else none)
    if as_json:
        click.echo(json.dumps(results, indent=2))
    context.exit(1 if any(result["isolation"] == "failed" for result in results) else 0)


async def _verify(manifest: Manifest, root: Path) -> dict[str, Any] | None:
    # It loads the server, which completion need not.
    from harness_bridge.harnesses import verification

    with empty_folder() as cwd:
        if (program := await locate(manifest, root, cwd)) is None:
            return None
        result = {"id": manifest.id, "command": str(program)}
        if manifest.isolation == "monitored":
            version = await program.version()
            return {**result, "isolation": "monitored", "version": version, "points": []}
        try:
            cache = await verification_cache(program, locations.state_folder())
            found = await verification.verify(cache, afresh=True)
        except OSError as error:
            raise BridgeError(f"{manifest.name} cannot be verified: {error}.") from None
    return {**result, "isolation": "verified" if found.passed else "failed", **asdict(found)}


def _show(console: Console, manifest: Manifest, result: dict[str, Any]) -> None:
    title = escape_line(f"{manifest.name} {result['version'] or '(version unknown)'}: ")
    colour = {"verified": "green", "failed": "red"}.get(result["isolation"], "yellow")
    console.print(Text.assemble(title, (result["isolation"], colour), style="bold"))
    if result["points"]:
        console.print(checklist((p["passed"], p["name"], p["detail"]) for p in result["points"]))
    else:
        console.print("It cannot be checked offline. A run is stopped at its first native call.")
    if manifest.caveat:
        console.print(manifest.caveat, style="yellow")
