"""A script that uses a terminal as the harnesses do. It draws all again only at a new size.

It shows what it receives. `!` makes it die, `#` print a flood, and `%` stop in mid-sequence.
"""

import os
import signal
import sys
import tty
from pathlib import Path

MODES = b"\x1b[?1002;1006h\x1b[?1004h\x1b[?2004h\x1b[?25l\x1b[>1u\x1b[>4;2m"


def main(screen, received_file):
    received, size = b"", None

    def draw(*_):
        nonlocal size
        if size != (size := os.get_terminal_size(0)):
            os.write(1, b"\x1b[H\x1b[2JProgram at %dx%d" % size)

    tty.setraw(0)
    os.write(1, (b"\x1b[?1049h" if screen == "alternate" else b"") + MODES)
    signal.signal(signal.SIGWINCH, draw)
    draw()
    while keys := os.read(0, 65536):
        received += keys
        Path(received_file).write_bytes(received)
        os.write(1, b"\x1b[2;1H\x1b[K%d bytes: %a" % (len(received), received[-30:]))
        if keys == b"!":
            os.write(1, b"\x1b[?2026h\x1b[")
            os.kill(os.getpid(), signal.SIGKILL)
        elif keys == b"%":
            os.write(1, b"\x1b[?2026h\x1b[3")
            os.read(0, 1)
            os.write(1, b";1Hthe rest\x1b[?2026l")
        elif keys == b"#":
            flood(Path(received_file))


def flood(progress):
    """Once told to, print 16 MiB that show nothing, and report each MiB."""
    while not progress.with_name("go").exists():
        signal.sigtimedwait([], 0.02)
    for done in range(1, 17):
        sys.stdout.buffer.write(b"\0" * 2**20)
        sys.stdout.flush()
        progress.with_name(f"flooded-{done}").touch()
    os.write(1, b"\r\nflood over")


if __name__ == "__main__":
    main(*sys.argv[1:])
