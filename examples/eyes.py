"""A run with eyes: a browser on its own dev server, and a screenshot as evidence of its work.

Usage: python eyes.py HARNESS PROMPT [PORT]

Run it in a project whose `npm run dev` takes `--port`, as Vite's does. It needs `chromium` and
`playwright-mcp` on PATH: apt-get install chromium && npm install --global @playwright/mcp

The dev server is in the sandbox, but the browser is not. The pages that the model writes run with
this machine's network, since Playwright's list of origins is a guard against mistakes only.
"""

import asyncio
import json
import operator
import os
import shutil
import socket
import sys
import tempfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from harness_bridge import Bridge, FileWrite, HostTool, Require, ToolError, events

EVIDENCE = "evidence/screenshot.png"
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

# The browser's tools are named one by one, because the server also has some that run any code.
POLICY = """\
version = 1
extends = "coding"

[defaults]
external = "deny"

[sandbox]
mode = "required"

[upstreams.page]
command = {browser}

[[allow]]
tools = [
    "page__browser_navigate",
    "page__browser_snapshot",
    "page__browser_click",
    "page__browser_type",
    "page__browser_console_messages",
    "page__browser_take_screenshot",
]

[[allow]]
commands = ["npm run dev -- --port {port}"]

[[deny]]
category = "write"
tools = ["fs_*", "notebook_*"]
paths = ["evidence/"]
reason = "Evidence comes from the browser: use host__keep_screenshot."
"""
METHOD = """

To see the page, run `npm run dev -- --port {port}` in the background, call host__wait_for_server,
and open its address in the browser. When the work is done, take a screenshot without a file name,
and call host__keep_screenshot."""


def clock(zone: str = "UTC") -> str:
    """The date and time now, in a time zone such as Europe/Lisbon."""
    try:
        return datetime.now(ZoneInfo(zone)).isoformat(timespec="seconds")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ToolError("invalid", "No such time zone. Give one like Europe/Lisbon.") from None


def calculate(a: Decimal, operation: Literal["+", "-", "*", "/"], b: Decimal) -> str:
    """Decimal arithmetic, to 28 digits."""
    try:
        return str(OPERATIONS[operation](a, b))
    except ArithmeticError:
        raise ToolError("invalid", "That divides by zero or overflows. Check a and b.") from None


def screenshot_keeper(folder: Path) -> HostTool:
    def keep_screenshot() -> FileWrite:
        """Keep the browser's latest screenshot in the project, as evidence."""
        taken = list(folder.glob("*.png"))
        if not taken:
            raise ToolError("not_found", "There is none. Take a PNG screenshot with no file name.")
        latest = max(taken, key=os.path.getmtime)
        return FileWrite(EVIDENCE, latest.read_bytes(), overwrite=True)

    return HostTool(keep_screenshot, category="read")


def browser_command(url: str, output: Path) -> list[str]:
    server, chromium = shutil.which("playwright-mcp"), shutil.which("chromium")
    if not (server and chromium):
        sys.exit(f"chromium or playwright-mcp is not on PATH.\n\n{__doc__}")
    # Chromium refuses to use its own sandbox as root.
    sandbox = "--no-sandbox" if os.geteuid() == 0 else "--sandbox"
    return [
        *(server, "--headless", "--isolated", "--no-webmcp", sandbox),
        *("--executable-path", chromium, "--allowed-origins", url, "--output-dir", str(output)),
    ]


def require_free(port: int) -> None:
    """The run's server gets this port only if it is free. Else the browser sees another."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        sys.exit(f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Name another.")


async def main(harness: str, prompt: str, port: str = "5173") -> int:
    require_free(int(port))
    url, is_published = f"http://localhost:{port}", asyncio.Event()

    async def wait_for_server() -> str:
        """Wait until the browser can reach the dev server, and give its address."""
        await is_published.wait()
        return url

    with tempfile.TemporaryDirectory() as folder:
        policy, output = Path(folder, "policy.toml"), Path(folder, "browser")
        browser = json.dumps(browser_command(url, output), ensure_ascii=False)
        policy.write_text(POLICY.format(browser=browser, port=port), encoding="utf-8")
        tools = [
            HostTool(clock, category="read"),
            HostTool(calculate, category="read"),
            HostTool(wait_for_server, category="read"),
            screenshot_keeper(output),
        ]
        async with Bridge(".", policy=policy, tools=tools) as bridge:
            task = prompt + METHOD.format(port=port)
            run = await bridge.start(harness, task, require=Require(paths=[EVIDENCE]))
            async for event in run.events():
                if isinstance(event, events.RunStarted):
                    sys.stderr.writelines(f"{notice}\n" for notice in event.notices)
                elif isinstance(event, events.PortOpened) and event.url.endswith(f":{port}"):
                    is_published.set()
                elif isinstance(event, events.ToolFinished):
                    print(event.tool, event.outcome)
            result = await run.result()
    print(result.status, result.error.message if result.error else EVIDENCE)
    return 0 if result.status == "finished" else 1


sys.exit(asyncio.run(main(*sys.argv[1:])))
