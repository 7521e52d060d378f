"""harness demo"""

import click

from harness_bridge.api.preloading import preload_server


@click.command()
def demo() -> None:
    """Watch a scripted agent fix a bug through the bridge. Needs no login, network or harness."""
    preload_server()
    from harness_bridge.cli.demo_script import play

    play()
