"""Keeps a few changing lines below what a command prints, and wipes them for whoever is next."""

import os
import signal
import termios
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

import anyio
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

_FRAME_S = 0.1


class Footer:
    """The bottom of a terminal. Whoever prints takes `lock`, and a prompt takes `lifted()`."""

    def __init__(self, console: Console) -> None:
        self.lock = anyio.Lock()
        self.is_possible = console.file.isatty() and not console.is_dumb_terminal
        self._console = console
        self._live: Live | None = None
        self._shown = ExitStack()
        self._is_stopping = False

    async def animate(self, lines: Callable[[float, int, int], list[Text]]) -> None:
        """Draw `lines(now, columns, rows)` again and again, until cancelled."""
        try:
            while self.is_possible:
                async with self.lock:
                    if self.is_possible and self._is_in_foreground():
                        self._draw(Group(*lines(anyio.current_time(), *self._console.size)))
                    else:
                        self._wipe()
                await anyio.sleep(_FRAME_S)
        finally:
            self._wipe()

    @asynccontextmanager
    async def lifted(self) -> AsyncIterator[None]:
        async with self.lock:
            self._wipe()
            yield

    def close(self) -> None:
        """Wipe it for good."""
        self.is_possible = False
        self._wipe()

    def _wipe(self) -> None:
        self._live = None
        with suppress(OSError):  # the terminal may be gone
            self._shown.close()

    def _draw(self, lines: Group) -> None:
        with suppress(OSError, termios.error):
            if self._live is None:
                self._shown.enter_context(self._wiped_before_stopping())
                self._shown.enter_context(_without_echo(self._console.file.fileno()))
                self._live = self._shown.enter_context(
                    Live(
                        console=self._console,
                        auto_refresh=False,
                        transient=True,
                        redirect_stdout=False,
                    )
                )
            self._live.update(lines, refresh=True)

    def _is_in_foreground(self) -> bool:
        """A job in the background would draw over the shell."""
        with suppress(OSError):
            return not self._is_stopping and (
                os.tcgetpgrp(self._console.file.fileno()) == os.getpgrp()
            )
        return False

    @contextmanager
    def _wiped_before_stopping(self) -> Iterator[None]:
        """Put Ctrl-Z off until the terminal is as it was, which is by the next frame."""
        usual = signal.signal(signal.SIGTSTP, lambda *_: setattr(self, "_is_stopping", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGTSTP, usual)
            if self._is_stopping:
                self._is_stopping = False
                signal.raise_signal(signal.SIGTSTP)


@contextmanager
def _without_echo(terminal: int) -> Iterator[None]:
    """An echoed Enter would move the cursor, and the wrong lines would be wiped."""
    settings = termios.tcgetattr(terminal)
    echo = settings[3] & termios.ECHO
    settings[3] &= ~echo
    termios.tcsetattr(terminal, termios.TCSANOW, settings)
    try:
        yield
    finally:
        with suppress(termios.error):  # read anew, since a pager in the same job may have set more
            settings = termios.tcgetattr(terminal)
            settings[3] |= echo
            termios.tcsetattr(terminal, termios.TCSANOW, settings)
