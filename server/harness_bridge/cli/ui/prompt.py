"""Asks the person at the terminal: the one prompt of `open`, `run` and `approve`."""

import io
import locale
import math
import os
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from itertools import islice
from typing import TYPE_CHECKING

import anyio
from rich.console import Console
from rich.text import Text

from harness_bridge import Answer, Request
from harness_bridge.api.display import count
from harness_bridge.cli.ui.device import Device
from harness_bridge.cli.ui.requests import describe_grants, describe_request
from harness_bridge.cli.ui.terminal import Margined, labelled

if TYPE_CHECKING:
    from harness_bridge.cli.ui.dialog import Dialog

_TICK_S = 0.1
"""How often the window's size is looked at. Its signal belongs to whoever owns the terminal."""
_MAX_KEPT_ROWS = 200
_PASTE_ON, _PASTE_OFF = "\x1b[?2004h", "\x1b[?2004l"


class Interrupted(Exception):  # noqa: N818 (it is no error)
    """The person pressed Ctrl-C at a prompt."""


class Prompt:
    """Shows requests on a raw terminal, from the cursor's line down, and reads their answers."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._encoding = locale.getpreferredencoding(False)
        self._styler = Console(file=io.StringIO(), force_terminal=True)
        self._can_move = not self._styler.is_dumb_terminal
        self._drawn: list[str] = []
        self.typed_at = -math.inf
        """When a key last came that was not an answer. A prompt waits longer after one."""

    async def ask(
        self,
        request: Request,
        *,
        suspend: Callable[[], Awaitable[None]],
        heading: Sequence[Margined] = (),
        keep: bool = False,
    ) -> Answer:
        """Ask, or raise `Interrupted`. With `keep`, the request and its outcome stay on show."""
        dialog, parts = await anyio.to_thread.run_sync(
            _prepare, request, anyio.current_time() - self.typed_at, abandon_on_cancel=True
        )
        parts = [*heading, *parts]
        outcome = "Withdrawn: answered elsewhere, or ended."
        self._drawn = []
        try:
            await self._write("\a" + self._control(_PASTE_ON))
            answer = await self._converse(dialog, parts + describe_grants(request), suspend)
            outcome = _describe_answer(request, answer)
        except Interrupted:
            outcome = "Interrupted."
            raise
        finally:
            record = self._record(parts, outcome) if keep else ""
            await self._device.write_last(self._encode(record + self._control(_PASTE_OFF)))
        return answer

    async def _converse(
        self, dialog: "Dialog", parts: list[Margined], suspend: Callable[[], Awaitable[None]]
    ) -> Answer:
        from harness_bridge.cli.ui.dialog import BY
        from harness_bridge.cli.ui.frame import frame
        from harness_bridge.cli.ui.keys import KeyParser

        parser, size, rows = KeyParser(self._encoding), None, []
        while dialog.answer is None:
            if size != self._device.size:
                if size is not None:  # the terminal has moved our lines in a way of its own
                    self._drawn = []
                    await self._write(self._control("\x1b[H\x1b[2J"))
                size = self._device.size
                rows = await anyio.to_thread.run_sync(_fold, parts, size.columns)
            lines, cursor = frame(dialog, rows, size)
            await self._write(self._changes(lines) + self._control(f"\x1b[{cursor + 1}G"))
            data = await self._read(dialog.pause_s, size)
            if data == b"":
                return Answer.deny(by=BY)
            if data is None:
                if size == self._device.size:
                    dialog.pause()
                continue
            for press in parser.parse(data):
                if press.key == "c-c":
                    raise Interrupted
                if press.key == "c-z":
                    await self._write(self._changes([Text()]) + self._control(_PASTE_OFF))
                    await suspend()
                    await self._write(self._control(_PASTE_ON))
                else:
                    dialog.press(press)
            if dialog.stage in ("ignoring", "writing") and dialog.answer is None:
                self.typed_at = anyio.current_time()
        self.typed_at = -math.inf
        return dialog.answer

    async def _read(self, seconds: float | None, size: os.terminal_size) -> bytes | None:
        """The next keys. None after a pause of so many seconds, or if the window changes."""
        with anyio.move_on_after(seconds):
            while size == self._device.size:
                with anyio.move_on_after(_TICK_S):
                    return await self._device.read()
        return self._device.read_nowait()  # it was no pause if we were only too busy to look

    def _record(self, parts: list[Margined], outcome: str) -> str:
        """What replaces the prompt, for the terminal's own history."""
        width = self._device.size.columns
        rows: list[Text] = []
        for part in parts:
            rows += islice(all_rows := part.rows(width), _MAX_KEPT_ROWS)
            if next(all_rows, None) is not None:
                rows.append(Text(f"    … of {count(len(part.lines), 'line')}"[:width], "dim"))
        rows += _fold([labelled("  ", outcome, "bold")], width)
        return self._changes(rows) + "\r\n"

    def _changes(self, lines: Sequence[Text]) -> str:
        """What turns the lines on the screen into these. The cursor stays in the last one."""
        old, new = self._drawn, [self._styled(line) for line in lines]
        self._drawn = new
        if old == new:
            return ""
        same = 0
        while same < min(len(old), len(new)) - 1 and old[same] == new[same]:
            same += 1
        up = max(len(old) - 1 - same, 0)
        if not self._can_move:
            return ("\r\n" if up else "\r") + "\r\n".join(new[same:])
        # Each line is wiped only as it is written, or the page would flicker when it scrolls.
        start = f"\x1b[{up}A\r" if up else "\r"
        end = "\x1b[J" if len(new) < len(old) else ""
        return start + "\r\n".join(f"\x1b[K{line}" for line in new[same:]) + end

    def _styled(self, line: Text) -> str:
        with self._styler.capture() as captured:
            self._styler.print(line, end="", soft_wrap=True)
        return captured.get()

    def _control(self, sequence: str) -> str:
        return sequence if self._can_move else ""

    def _encode(self, text: str) -> bytes:
        return text.encode(self._encoding, "replace")

    async def _write(self, text: str) -> None:
        await self._device.write(self._encode(text))


class TerminalApprover:
    """An approver that asks below what the command has printed so far.

    Each prompt is shown within `screen()`, which keeps others from printing meanwhile.
    """

    def __init__(self, screen: Callable[[], AbstractAsyncContextManager[object]]) -> None:
        self._device, self._screen = Device(), screen
        self._prompt = Prompt(self._device)

    async def __call__(self, request: Request, heading: Sequence[Margined] = ()) -> Answer:
        await anyio.lowlevel.checkpoint()  # let the events that led here be shown first
        async with self._screen():
            try:
                with self._device.raw():
                    return await self._prompt.ask(
                        request, suspend=self._suspend, heading=heading, keep=True
                    )
            except Interrupted:
                signal.raise_signal(signal.SIGINT)  # as the terminal would have, were it not raw
        await anyio.sleep_forever()
        raise AssertionError

    async def _suspend(self) -> None:
        self._device.suspend()


def _prepare(request: Request, since_typing_s: float) -> tuple["Dialog", list[Margined]]:
    """What is slow about a prompt: loading its libraries, and colouring a diff."""
    from harness_bridge.cli.ui.dialog import Dialog

    return Dialog(request, since_typing_s=since_typing_s), describe_request(request)


def _fold(parts: Sequence[Margined], width: int) -> list[Text]:
    return [row for part in parts for row in part.rows(width)]


def _describe_answer(request: Request, answer: Answer) -> str:
    if not answer.approved:
        return f"Denied: {answer.text}" if answer.text else "Denied."
    if request.kind == "question":
        return f"Answered: {answer.text}"
    what = " the folder" if answer.folder else " the prefix" if answer.prefix else ""
    span = {"once": "once", "run": "for this run", "always": "from now on"}[answer.span]
    return f"Allowed{what} {span}."
