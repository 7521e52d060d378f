"""Asks the person at the terminal."""

import os
import termios

import anyio
from rich.console import Console
from rich.text import Text

from harness_bridge.approvals.requests import Answer, Request
from harness_bridge.cli.terminal import one_line, quoted
from harness_bridge.errors import BridgeError

_BY = "terminal"


def show_request(console: Console, request: Request) -> None:
    console.print(Text.assemble(("? ", "bold yellow"), (one_line(request.summary), "bold")))
    if request.preview:
        console.print(quoted(request.preview, diff=request.format == "diff"))
    for reason in request.reasons:
        console.print(f"  Asked by {one_line(reason)}", style="dim")


class TerminalApprover:
    """Reads from the controlling terminal, since standard input may have carried the prompt."""

    def __init__(self, console: Console) -> None:
        try:
            self._keyboard = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            raise BridgeError("There is no terminal to ask on. Use --approvals queue.") from None
        self._console = console
        self.screen = anyio.Lock()
        """Held while a prompt is open. Whoever else prints takes it first."""

    async def __call__(self, request: Request) -> Answer:
        await anyio.lowlevel.checkpoint()  # let the events that led here be shown first
        async with self.screen:
            show_request(self._console, request)
            # What was typed before the request appeared is no answer to it.
            termios.tcflush(self._keyboard, termios.TCIFLUSH)
            while True:
                match (await self._read_line("  Allow? [y]es, [n]o: ")).lower():
                    case "y" | "yes":
                        return Answer.allow(by=_BY)
                    case "n" | "no":
                        reason = await self._read_line("  Reason for the model (optional): ")
                        return Answer.deny(reason or None, by=_BY)

    async def _read_line(self, prompt: str) -> str:
        self._console.print(prompt, end="", style="bold")
        await anyio.wait_readable(self._keyboard)
        line = os.read(self._keyboard, 4096)
        return line.decode(errors="replace").strip() if line else "no"
