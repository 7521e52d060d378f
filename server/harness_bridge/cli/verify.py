"""harness verify"""

import anyio
import click
from rich.console import Console
from rich.text import Text

from harness_bridge.api.catalog import Manifest, manifests
from harness_bridge.api.display import escape_line
from harness_bridge.api.verify import IsolationReport, Mode, not_installed, verify_harness
from harness_bridge.cli.options import HARNESS, json_option, root_option
from harness_bridge.cli.ui.checklist import checklist
from harness_bridge.cli.ui.formats import print_json
from harness_bridge.cli.ui.terminal import open_console
from harness_bridge.errors import RefusalError


@click.command()
@click.argument("harness", type=HARNESS, metavar="[ID]", required=False)
@click.option(
    "--mode",
    type=click.Choice(["headless", "subagents", "interface"]),
    default="headless",
    help="As `run` starts it (the default), as `run --subagents` does, or as `open` does.",
)
@root_option
@json_option
@click.pass_context
def verify(
    context: click.Context, harness: str | None, mode: Mode, root: str, as_json: bool
) -> None:
    """Show that an installed harness, as `harness run` starts it, has only the bridge.

    It runs against a scripted model on loopback, in a scratch home with a made-up key. No login
    and no network is used. Without ID, every installed harness is verified.
    """
    chosen = (
        [manifests()[harness]] if harness else [m for m in manifests().values() if m.supports(mode)]
    )
    console, results = open_console(), []
    for manifest in chosen:
        if result := anyio.run(verify_harness, manifest.id, root, mode):
            results.append(result)
            if not as_json:
                _show(console, manifest, result)
    if not results:
        none = "No harness is installed. `harness discover` says how to get one."
        raise RefusalError(not_installed(chosen[0]) if harness else none)
    if as_json:
        print_json(results)
    context.exit(1 if any(result.isolation == "failed" for result in results) else 0)


def _show(console: Console, manifest: Manifest, result: IsolationReport) -> None:
    title = escape_line(f"{manifest.name} {result.version or '(version unknown)'}: ")
    colour = {"verified": "green", "failed": "red"}.get(result.isolation, "yellow")
    console.print(Text.assemble(title, (result.isolation, colour), style="bold"))
    if result.points:
        console.print(checklist((p.passed, p.name, p.detail) for p in result.points))
    else:
        console.print("It cannot be checked offline. A run is stopped at its first native call.")
    if manifest.caveat:
        console.print(manifest.caveat, style="yellow")
