"""A standard stream to which a server can write without waiting for its reader."""

import io
import os
import select
import threading
import time
from contextlib import suppress

_MAX_UNWRITTEN_BYTES = 1024 * 1024
_CHUNK_BYTES = 64 * 1024
_GATHER_S = 0.002


class Outlet(io.TextIOBase):
    """Writes to a descriptor from a thread. While it is full, it drops what it is given.

    The descriptor stays blocking, because its mode is shared with other processes.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._unwritten = descriptor, bytearray()
        self._changed = threading.Condition()
        self._dropped = 0
        # A daemon, since a write that nobody reads cannot be interrupted.
        threading.Thread(target=self._write_on, daemon=True).start()

    @property
    def is_full(self) -> bool:
        return len(self._unwritten) >= _MAX_UNWRITTEN_BYTES

    def write(self, text: str) -> int:
        with self._changed:
            if self.is_full:
                self._dropped += text.count("\n")
            else:
                self._unwritten += text.encode(errors="backslashreplace")
                self._changed.notify_all()
        return len(text)

    def drain(self, seconds: float) -> bool:
        """Wait until all is written. False if the time runs out first."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._unwritten, seconds)

    def _write_on(self) -> None:
        with suppress(OSError):  # a reader that has gone is one that does not read
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._unwritten)
                    chunk = self._unwritten[:_CHUNK_BYTES]
                try:
                    written = os.write(self._descriptor, chunk)
                except BlockingIOError:
                    select.select([], [self._descriptor], [])
                    continue
                with self._changed:
                    del self._unwritten[:written]
                    if self._dropped and not self._unwritten:
                        self._unwritten += b"%d lines were dropped unread.\n" % self._dropped
                        self._dropped = 0
                    self._changed.notify_all()
                if written < _CHUNK_BYTES:
                    time.sleep(_GATHER_S)  # to wake for each line would slow the server's thread
