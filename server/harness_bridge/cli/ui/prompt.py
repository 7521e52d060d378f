"""Asks the person at the terminal."""

import os
import termios
from contextlib import suppress

import anyio
from rich.console import Console, Group
from rich.segment import Segment, Segments

from harness_bridge import Answer, Request
from harness_bridge.api.display import brief
from harness_bridge.cli.ui.terminal import labelled, quoted
from harness_bridge.errors import BridgeError

_BY = "terminal"
_POLL_S = 0.02
_SETTLE_S = 1.0
"""After a prompt is withdrawn, how long keys that were meant for it may still arrive."""


def show_request(console: Console, request: Request) -> None:
    console.print(_rendering(request))


def _rendering(request: Request) -> Group:
    if request.kind == "question":
        choices = (labelled(f"  {n}. ", choice) for n, choice in enumerate(request.choices, 1))
        heading = labelled("? ", "The model asks:", "bold", "bold yellow")
        return Group(heading, quoted(request.summary), *choices)
    return Group(
        labelled("? ", request.summary, "bold", "bold yellow"),
        *([quoted(request.preview, diff=request.format == "diff")] if request.preview else []),
        *(labelled("  Asked by ", reason, "dim") for reason in request.reasons),
    )


def _options(request: Request) -> dict[str, tuple[str, Answer | None]]:
    """Each word that may be typed, what it means, and its answer. A denial needs a reason first."""
    options: dict[str, tuple[str, Answer | None]] = {"yes": ("this once", Answer.allow(by=_BY))}
    if request.remembers:
        options["run"] = f"for this run: {brief(request.remembers)}", Answer.allow("run", by=_BY)
        options["always"] = (
            f"from now on: {brief(request.remembers)}",
            Answer.allow("always", by=_BY),
        )
    if request.remembers_folder not in ((), request.remembers):
        options["folder"] = (
            f"for this run: {brief(request.remembers_folder)}",
            Answer.allow("run", folder=True, by=_BY),
        )
    if prefix := brief(request.remembers_prefix):
        options["prefix"] = f"for this run: {prefix}", Answer.allow("run", by=_BY, prefix=True)
        options["keep"] = f"from now on: {prefix}", Answer.allow("always", by=_BY, prefix=True)
    return options | {"no": ("and say why", None)}


class TerminalApprover:
    """An approver that asks on the controlling terminal, since standard input may be a pipe."""

    def __init__(self, console: Console) -> None:
        try:
            self._keyboard = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            raise BridgeError("There is no terminal to ask on. Use --approvals queue.") from None
        # Nobody can answer for a change that was printed into a pipe.
        self._console = console if console.file.isatty() else _terminal_console()
        self._quiet_until = 0.0
        self.screen = anyio.Lock()
        """Held while a prompt is open. Whoever else prints takes it first."""

    async def __call__(self, request: Request) -> Answer:
        await anyio.lowlevel.checkpoint()  # let the events that led here be shown first
        async with self.screen:
            await anyio.sleep_until(self._quiet_until)
            try:
                if request.kind == "question":
                    return await self._ask(request)
                return await self._approve(request)
            except EOFError:
                self._console.print()
                return Answer.deny(by=_BY)
            except anyio.get_cancelled_exc_class():
                self._quiet_until = anyio.current_time() + _SETTLE_S
                with suppress(OSError, termios.error):  # the terminal may be gone
                    self._drop_typed()
                    self._console.print("\n  Withdrawn: answered elsewhere, or ended.", style="dim")
                raise

    async def _approve(self, request: Request) -> Answer:
        options = _options(request)
        menu = Group(
            *(labelled(f"  [{w[0]}]{w[1:]:<6}", options[w][0], "none", "bold") for w in options)
        )
        if not await self._page(request, reserved=len(self._lines(menu)) + 1):
            return await self._deny()
        self._console.print(menu)
        self._drop_typed()
        while True:
            typed = (await self._read_line(f"Allow? [{'/'.join(w[0] for w in options)}] ")).lower()
            for word, (_, answer) in options.items():
                if typed in (word, word[0]):
                    return answer or await self._deny()

    async def _deny(self) -> Answer:
        return Answer.deny(
            await self._read_line("Reason for the model (optional): ") or None, by=_BY
        )

    async def _ask(self, request: Request) -> Answer:
        if not await self._page(request, reserved=1):
            return Answer.deny(by=_BY)
        self._drop_typed()
        numbered = {str(number): choice for number, choice in enumerate(request.choices, 1)}
        hint = "a number or text; " if numbered else ""
        prompt = f"Answer ({hint}Ctrl-D declines): "
        while not (typed := await self._read_line(prompt)):
            pass
        return Answer.reply(numbered.get(typed, typed), by=_BY)

    async def _page(self, request: Request, *, reserved: int) -> bool:
        """Show a screenful at a time, so that nothing scrolls by unseen. False if they say no."""
        lines, shown = self._lines(_rendering(request)), 0
        size = max(self._console.height - reserved - 1, 3)
        while True:
            page = lines[shown : shown + size]
            self._console.print(Segments(segment for line in page for segment in line), end="")
            shown += len(page)
            if shown == len(lines):
                return True
            self._drop_typed()
            prompt = f"{len(lines) - shown:,} more lines. Enter: next page, [e]nd, [n]o: "
            match (await self._read_line(prompt)).lower():
                case "n" | "no":
                    return False
                case "e" | "end":
                    size = len(lines)

    def _lines(self, group: Group) -> list[list[Segment]]:
        return self._console.render_lines(group, pad=False, new_lines=True)

    def _drop_typed(self) -> None:
        """What was typed before a prompt appeared is no answer to it."""
        termios.tcflush(self._keyboard, termios.TCIFLUSH)

    async def _read_line(self, prompt: str) -> str:
        self._console.print(f"  {prompt}", end="", style="bold", soft_wrap=True)
        while True:
            try:
                line = os.read(self._keyboard, 4096)
            except BlockingIOError:
                await anyio.sleep(_POLL_S)  # on macOS, /dev/tty cannot be waited on
                continue
            if not line:
                raise EOFError
            return line.decode(errors="replace").strip()


def _terminal_console() -> Console:
    screen = open("/dev/tty", "w", errors="backslashreplace")  # noqa: SIM115 (open until exit)
    columns, rows = os.get_terminal_size(screen.fileno())
    return Console(
        file=screen,
        width=columns or 80,
        height=rows or 25,
        markup=False,
        highlight=False,
        emoji=False,
    )
