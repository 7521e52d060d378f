"""A program behind the relay, and a bridge whose approvals the relay asks for.

python -m tests.support.relayed ADDRESS_FILE PROGRAM...
"""

import json
import os
import sys
from pathlib import Path

import anyio

from harness_bridge import Bridge
from harness_bridge.cli.signals import on_interrupt
from harness_bridge.cli.ui.relay import Relay
from harness_tools.process.terminal import spawn_in_terminal


async def main(address, *argv):
    relay = Relay()
    async with (
        Bridge(".", policy="supervised", approver=relay.approve) as bridge,
        bridge.serve(call_budget=600) as endpoint,
    ):
        known = {"url": endpoint.url, "token": endpoint.token, "pid": os.getpid()}
        Path(address).write_text(json.dumps(known))
        with anyio.CancelScope() as relaying:
            async with (
                on_interrupt(relaying.cancel),
                spawn_in_terminal(argv, cwd=Path.cwd(), env=os.environ, size=relay.size) as program,
            ):
                await relay.run(program)


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
