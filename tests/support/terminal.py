"""The command line on a real pseudo-terminal."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time

from tests.support.project import HARNESS, UNRAISABLE


class Terminal:
    def __init__(self, project, *arguments, columns=100):
        self._screen, keyboard = os.openpty()
        fcntl.ioctl(keyboard, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
        self.process = subprocess.Popen(
            [HARNESS, *arguments],
            cwd=project.root,
            env=os.environ | {"TERM": "xterm-256color"},
            stdin=keyboard,
            stdout=keyboard,
            stderr=keyboard,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(keyboard)
        self.raw = b""
        self._seen = 0

    @property
    def text(self):
        """What has been printed, without colours."""
        return re.sub(r"\x1b\[[0-9;]*m|\r", "", self.raw.decode(errors="replace"))

    def expect(self, wanted, timeout=90):
        deadline = time.monotonic() + timeout
        while (found := self.text.find(wanted, self._seen)) < 0:
            assert self._read(deadline), f"{wanted!r} never appeared in:\n{self.text}"
        self._seen = found + len(wanted)

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def exit_code(self, timeout=90):
        deadline = time.monotonic() + timeout
        while self._read(deadline):
            pass
        return self.process.wait(5)

    def _read(self, deadline):
        if not select.select([self._screen], [], [], max(deadline - time.monotonic(), 0))[0]:
            return False
        try:
            chunk = os.read(self._screen, 65536)
        except OSError:  # how Linux says that the other side has closed
            return False
        self.raw += chunk
        return bool(chunk)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait(10)
        os.close(self._screen)
        assert UNRAISABLE not in self.text, self.text
