"""Notes each call on a loop that can wait or grows with its input, however long it took.

The blockbuster package does not fit. It raises inside the product, where the gate turns any
exception into a refusal, and it blames the product for a test's callback.
"""

import asyncio
import fcntl
import functools
import inspect
import os
import pkgutil
import re
import sqlite3
import sys
import threading

from harness_tools.process.offloading import SMALL_FILE_BYTES
from tests.support.loop_watch.stacks import blame, module_of


def _always(*arguments, **options):
    return True


def _waits(waited_for, timeout=None):
    return timeout != 0


def _waits_for_lock(file, operation, *region):
    return not operation & (fcntl.LOCK_NB | fcntl.LOCK_UN)


def _compares_much(old, new):
    """The tools plan the edit of a small file on the loop, where a thread would cost more."""
    return sum(map(len, [*old, *new])) > 3 * SMALL_FILE_BYTES


def _is_one_change(changes):
    """Its size is then judged where its lines are compared."""
    return isinstance(changes, list) and len(changes) == 1


# Each function, and which of its calls count.
_WATCHED = {
    "time.sleep": _always,
    "os.fsync": _always,
    "os.system": _always,
    "os.wait": _always,
    "os.waitpid": lambda process, flags: not flags & os.WNOHANG,
    "os.walk": _always,
    "os.fwalk": _always,
    "fcntl.flock": _waits_for_lock,
    "fcntl.lockf": _waits_for_lock,
    "shutil.copytree": _always,
    "shutil.rmtree": _always,
    "subprocess.Popen.communicate": _always,
    "subprocess.Popen.wait": _always,
    "threading.Condition.wait": _waits,
    "threading.Event.wait": _waits,
    "threading.Thread.join": _always,
    "concurrent.futures.Future.result": _always,
    # It sleeps only if somebody holds the lock, which a test should not need luck to see.
    "harness_bridge.base.locks.locked": lambda path, *, wait_s: wait_s > 0,
    "harness_tools.workspace.removal.remove_tree": _always,
    "harness_tools.project.checks.detect_checks": _always,
    "harness_tools.text.alignment.opcodes": _compares_much,
    "harness_tools.text.diffs.git_patch": _always,
    "harness_tools.text.diffs.readable_diff": lambda changes: not _is_one_change(changes),
}

# Brief waits by which the standard library starts a thread, or collects what has already ended.
_HARMLESS = {
    ("threading.Event.wait", "threading"),
    ("os.waitpid", "subprocess"),
    ("concurrent.futures.Future.result", "asyncio.futures"),
}

_NOT_KEYWORDS = re.compile(r"'[^']*'|--.*|/\*(?s:.*?)\*/")
_TAKES_WRITE_LOCK = re.compile(
    r"\s*(INSERT|UPDATE|DELETE|REPLACE|CREATE|DROP|ALTER|VACUUM|BEGIN\s+(IMMEDIATE|EXCLUSIVE)"
    r"|WITH\b.*\b(INSERT|UPDATE|DELETE|REPLACE\s+INTO)|PRAGMA\s+wal_checkpoint"
    r"|PRAGMA\s+(journal_mode|user_version)(?=\s*=))\b",
    re.IGNORECASE | re.DOTALL,
)
_SETS_TIMEOUT = re.compile(r"\s*PRAGMA\s+busy_timeout\s*[=(]\s*(\d+)", re.IGNORECASE)


class BlockingCalls(threading.local):
    """Calls `note(what, blame)` for each. Of nested calls, only the outermost counts."""

    _inside_watched_call = False

    def __init__(self, note):
        self._note = note

    def install(self, monkeypatch):
        for name, counts in _WATCHED.items():
            _replace(monkeypatch, name, functools.partial(self._watched, name, counts))
        _replace(monkeypatch, "sqlite3.connect", self._watched_connect)

    def _check(self, what, caller):
        if (what, module_of(caller)) not in _HARMLESS and (found := blame(caller)):
            self._note(what, found)

    def _watched(self, name, counts, function):
        def call(*arguments, **options):
            if self._inside_watched_call or not _on_loop() or not counts(*arguments, **options):
                return function(*arguments, **options)
            self._check(name, sys._getframe(1))
            self._inside_watched_call = True
            try:
                return function(*arguments, **options)
            finally:
                self._inside_watched_call = False

        def iterate(*arguments, **options):
            # A generator works where it is consumed, which may not be where it was made.
            if _on_loop() and not self._inside_watched_call:
                self._check(name, sys._getframe(1))
            yield from function(*arguments, **options)

        lazy = inspect.isgeneratorfunction(function) or name == "os.walk"
        return iterate if lazy else call

    def _watched_connect(self, connect):
        def call(*arguments, **options):
            connection = connect(*arguments, **options)
            (timeout,) = sqlite3.Cursor(connection).execute("PRAGMA busy_timeout").fetchone()

            def trace(statement):
                nonlocal timeout
                if setting := _SETS_TIMEOUT.match(statement):
                    timeout = int(setting[1])
                elif timeout and _on_loop():
                    keywords = _NOT_KEYWORDS.sub(" ", statement)
                    if _TAKES_WRITE_LOCK.match(keywords):
                        self._check("an SQLite write with a busy timeout", sys._getframe(1))

            connection.set_trace_callback(trace)
            return connection

        return call


def _on_loop():
    return asyncio._get_running_loop() is not None


def _replace(monkeypatch, name, wrap):
    """Replace a function in its home, and wherever it has been imported by name."""
    home, _, attribute = name.rpartition(".")
    original = pkgutil.resolve_name(name)
    wrapper = functools.wraps(original)(wrap(original))
    monkeypatch.setattr(pkgutil.resolve_name(home), attribute, wrapper)
    for module in list(sys.modules.values()):
        if inspect.ismodule(module):
            for alias in [alias for alias, value in vars(module).items() if value is original]:
                monkeypatch.setattr(module, alias, wrapper)
