"""The rows of `make bench` for the relay, through which `harness open` passes every key."""

import os
import sys
from contextlib import ExitStack
from functools import partial

from benchmarks.bench import medians
from benchmarks.report import row
from tests.support.project import CHECKOUT, Project
from tests.support.terminal import Terminal

# It answers at once, so that no harness's own drawing time hides ours.
PROGRAM = r"""
import os, tty
tty.setraw(0)
screen = b"".join(b"\x1b[%d;1H" % row + b"\x1b[38;5;33mword " * 24 for row in range(1, 41))
key = b"."
while key:
    os.write(1, (screen if key == b"s" else key) + b"$")
    key = os.read(0, 1)
"""


def relay_rows(scratch, trees):
    project = Project(scratch / "relay")
    program = [sys.executable, "-c", PROGRAM]
    relayed = ["-m", "tests.support.relayed", os.fspath(scratch / "address"), *program]
    start = partial(Terminal, project, program=sys.executable, env={"PYTHONPATH": str(CHECKOUT)})
    with ExitStack() as stack:
        terminals = [stack.enter_context(start(*argv)) for argv in (relayed, program[1:])]
        for terminal in terminals:
            terminal.drain_until(b"$")
        for name, key, allowed_ms in (("A key's echo", "k", 1), ("A key redraws 15 kB", "s", 4)):
            ours, bare = medians(500, *(partial(_round_trip, t, key) for t in terminals))
            beside = f"bare ({bare:.2f} ms) + {allowed_ms} ms"
            row(f"{name}, through the relay", ours, 1, bare + allowed_ms, beside)


def _round_trip(terminal, key):
    terminal.raw.clear()
    terminal.type(key)
    terminal.drain_until(b"$")
