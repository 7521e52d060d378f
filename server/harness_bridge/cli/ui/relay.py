"""Stands between the person's terminal and a program in a pseudo-terminal, and can cut in to ask.

relay = Relay()
async with Bridge(root, approver=relay.approve) as bridge:
    async with spawn_in_terminal(argv, ..., size=relay.size) as program:
        await relay.run(program)
"""

import os
import re
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

import anyio

from harness_bridge import Answer, Request
from harness_bridge.api.tasks import background_tasks
from harness_bridge.cli.ui.device import Device
from harness_bridge.cli.ui.modes import Modes
from harness_bridge.cli.ui.prompt import Interrupted, Prompt

_MAX_HELD_BYTES = 4 * 1024 * 1024
"""Of output behind a prompt. Beyond this, the program has to wait."""
_NARROW_S = 0.3
"""How long a program needs to notice a new size."""
_MAX_PASTE_S = 2
_TYPING_S = 1
_POLL_S = 0.02
_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
# As a control character, in kitty's protocol (also with Caps or Num Lock), and in xterm's.
_CTRL_Z = re.compile(rb"\x1a|\x1b\[122(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;122~")


class Program(Protocol):
    """A running program's screen and keyboard."""

    def __aiter__(self) -> AsyncIterator[bytes]:
        """Its output, until it has ended."""

    async def send(self, keys: bytes) -> None: ...

    def resize(self, size: os.terminal_size) -> None: ...


class Relay:
    """Owns the person's terminal while `run` lasts. Raises `BridgeError` if there is none."""

    def __init__(self) -> None:
        self._device = Device()
        self._prompt = Prompt(self._device)
        self._modes = Modes()
        self._program: Program | None = None
        self._keyboard = anyio.Lock(fast_acquire=True)
        self._screen = anyio.Lock(fast_acquire=True)
        self._one_prompt = anyio.Lock()
        self._listening, self._asking = anyio.CancelScope(), anyio.CancelScope()
        self._is_covered = False
        self._held = bytearray()
        self._wants_redraw = anyio.Event()
        self._is_pasting = False
        self._last_keys = b""
        self._deaf_until = 0.0

    @property
    def size(self) -> os.terminal_size:
        """The size that the program's pseudo-terminal should start with."""
        return self._device.size

    async def run(self, program: Program) -> None:
        """Pass keys and output until the program ends, or the person's terminal is closed.

        However this ends, the terminal is left fit for a shell.
        """
        self._modes = Modes()
        with self._device.raw(), anyio.open_signal_receiver(signal.SIGWINCH) as resizes:
            self._program = program
            self._resize()
            try:
                with anyio.CancelScope() as passing:
                    async with background_tasks() as tasks:
                        tasks.start_soon(self._pass_keys, program, passing)
                        tasks.start_soon(self._pass_sizes, resizes)
                        tasks.start_soon(self._redraw_on_demand)
                        await self._pass_output(program)
            finally:
                self._program = None
                self._asking.cancel()
                with anyio.CancelScope(shield=True):
                    async with self._one_prompt:
                        await self._device.write_last(self._take_held() + self._modes.leave())

    async def approve(self, request: Request) -> Answer | None:
        """An approver that asks on top of the program. Outside `run`, it leaves it to the queue."""
        async with self._one_prompt:
            if self._program is None:
                return None
            with anyio.CancelScope() as self._asking:
                async with self._covered():
                    try:
                        return await self._prompt.ask(request, suspend=self._suspend_prompt)
                    except Interrupted:
                        return Answer.deny("The user interrupted.", by="terminal")
                    except anyio.get_cancelled_exc_class():
                        # The rest of a reason must not reach the program as a message.
                        self._deaf_until = self._prompt.typed_at + _TYPING_S
                        raise
        return None

    async def _pass_output(self, program: Program) -> None:
        async for output in program:
            self._held += output
            if not self._is_covered or len(self._held) >= _MAX_HELD_BYTES:
                async with self._screen:
                    await self._device.write(self._take_held())

    def _take_held(self) -> bytes:
        output = self._modes.follow(bytes(self._held))
        self._held.clear()
        return output

    async def _pass_keys(self, program: Program, passing: anyio.CancelScope) -> None:
        while keys := await self._next_keys():
            await self._pass_on(keys, program)
        passing.cancel()

    async def _next_keys(self) -> bytes:
        """Wait for keys, and meanwhile let any prompt have the keyboard."""
        while True:
            async with self._keyboard:
                if not self._keyboard.statistics().tasks_waiting:
                    with anyio.CancelScope() as self._listening:
                        return await self._device.read()

    async def _pass_on(self, keys: bytes, program: Program) -> None:
        if not self._is_pasting and _CTRL_Z.fullmatch(keys):
            # The program cannot stop itself: no shell watches over its terminal.
            async with self._screen:
                await self._suspend()
            self._wants_redraw.set()
            return
        if not keys.startswith(b"\x1b"):  # which may be the terminal's reply to the program
            now = self._prompt.typed_at = anyio.current_time()
            if now < self._deaf_until and not self._is_pasting:
                self._deaf_until = now + _TYPING_S
                return
        recent = self._last_keys + keys
        start, end = recent.rfind(_PASTE_START), recent.rfind(_PASTE_END)
        if start != end:
            self._is_pasting = start > end
        self._last_keys = recent[-len(_PASTE_END) :]
        await program.send(keys)

    async def _pass_sizes(self, resizes: AsyncIterator[int]) -> None:
        async for _ in resizes:
            if not self._is_covered:
                self._resize()

    def _resize(self, narrower: int = 0) -> None:
        if self._program:
            columns, rows = self.size
            self._program.resize(os.terminal_size((columns - narrower, rows)))

    async def _redraw_on_demand(self) -> None:
        """Make the program draw its whole screen. It does so only if the size really changes."""
        while True:
            await self._wants_redraw.wait()
            self._wants_redraw = anyio.Event()
            self._resize(narrower=1)
            await anyio.sleep(_NARROW_S)
            self._resize()
            await anyio.sleep(_NARROW_S)

    @asynccontextmanager
    async def _covered(self) -> AsyncIterator[None]:
        """Take the keyboard and the screen from the program, and give them back."""
        with anyio.move_on_after(_MAX_PASTE_S):
            while self._is_pasting:  # noqa: ASYNC110 (half a paste would leave the program waiting)
                await anyio.sleep(_POLL_S)
        self._listening.cancel()
        async with self._keyboard, self._screen:
            self._is_covered = True
            try:
                await self._device.write(self._modes.cover())
                yield
            finally:
                self._is_covered = False
                if self._modes.is_alternate:
                    self._wants_redraw.set()
                else:
                    self._resize()
                await self._device.write_last(self._modes.uncover() + self._take_held())

    async def _suspend(self) -> None:
        await self._device.write_last(self._modes.leave())
        self._device.suspend()
        await self._device.write_last(self._modes.come_back())

    async def _suspend_prompt(self) -> None:
        await self._device.write_last(self._modes.uncover())
        await self._suspend()
        await self._device.write_last(self._modes.cover())
