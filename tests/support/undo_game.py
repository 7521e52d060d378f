"""A seeded mix of tools, commands, typing, a second run, kills, undo and redo, with low limits.

Each content is one word repeated, so that it can be recognised also in a compressed copy.
"""

import gzip
import os
import random
import re
import sys
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import count
from unittest import mock

import anyio

from benchmarks.client import RawClient, ServerDiedError
from harness_bridge import BridgeError, Records
from harness_tools.commands.tracking import limits
from tests.support.commands import any_command, sleepers
from tests.support.waiting import wait_until

LOW_LIMITS = {
    "MAX_COPY_BYTES": 2_000,
    "MAX_COPIED_BYTES": 5_000,
    "MAX_COPIED_FILES": 9,
    "MAX_FETCHED_BYTES": 2_000,
    "MAX_FETCHED_FILES": 3,
    "MAX_HASHED_BYTES": 5_000,
    "MAX_NEW_BYTES": 1_000,
    "MAX_NEW_FILES": 2,
    "MAX_IGNORED_FILES": 3,
}
SERVE = (
    "from harness_tools.commands.tracking import limits; from harness_bridge.cli import main;"
    f"vars(limits).update({LOW_LIMITS}); main()"
)
CLEAN, DIRTY, OVERLOOKED = ["a", "b", "src/c"], ["d", "src/e"], ["skipped"]
LOOSE = ["new", "src/new", "local.db", "big.db", "data/x", "data/y"]
NAMES = [*CLEAN, *DIRTY, *OVERLOOKED, *LOOSE, "n1", "n2", "n3.db", "to/n4"]
FOLDERS = ["src", "data", "to", "empty"]
COMMANDS = [
    *["mv {file} {name}"] * 2,
    "mv {folder} {other}",
    "gzip -f {file}",
    "cp {file} {name}",
    "cat {file} >> {name}; rm {file}",
    "rm {file}",
    "rm -r {folder}",
    "mkdir {folder}",
    ": > {file}",
    "echo {word} > {name}",
    "chmod {mode} {file}",
    "ln {file} {name}",
    "ln -s {file} {name}",
]


@dataclass
class RunModel:
    """What the game knows of one run, without asking the ledger."""

    id: str
    server: RawClient | None
    originals: dict = field(default_factory=dict)
    """What each path held before the run first changed it."""
    shared: set = field(default_factory=set)
    """The paths that somebody else changed after the run did."""
    exposed: set = field(default_factory=set)
    """The words of which somebody else has changed or removed a file."""


class UndoGame:
    def __init__(self, project, seed, mode):
        self.project, self.dice, self.seen = project, random.Random(seed), Counter()
        self._policy, self._numbers = any_command(project, mode=mode), count()
        self._runs, self._history = [], [f"seed {seed}, sandbox {mode}"]

    def play(self, moves):
        """Returns how often each kind of move and of undo occurred."""
        with ExitStack() as self._stack, mock.patch.multiple(limits, **LOW_LIMITS):
            self._fill()
            self._start_run(), self._start_run()
            kinds = [self._command, self._tool, self._type, self._kill, self._undo, self._redo]
            try:
                for move in self.dice.choices(kinds, [40, 14, 12, 3, 26, 5], k=moves):
                    self.seen[move.__name__.strip("_")] += 1
                    move()
            except AssertionError as error:
                error.add_note("\n".join(self._history[:1] + self._history[1:][-60:]))
                raise
        return self.seen

    def _content(self, author):
        return f"{author}{next(self._numbers)}\n" * self.dice.choice([1, 1, 5, 120, 400])

    def _fill(self):
        project = self.project
        committed = {name: self._content("user") for name in CLEAN + DIRTY + OVERLOOKED}
        project.commit({".gitignore": "*.db\ndata/\n", **committed})
        project.git("update-index", "--skip-worktree", *OVERLOOKED)
        project.write({name: self._content("user") for name in DIRTY + OVERLOOKED + LOOSE})
        (project.root / "empty").mkdir()

    def _start_run(self):
        options = ["--root", str(self.project.root), "--policy", self._policy]
        server = self._stack.enter_context(
            RawClient([sys.executable, "-c", SERVE, "serve", *options])
        )
        self._runs.append(RunModel(self._ask(lambda records: records.latest()).id, server))

    def _ask(self, question):
        async def ask():
            async with Records(self.project.root) as records:
                return await question(records)

        return anyio.run(ask)

    def _act(self, actor, action, description):
        """Do something as a run, or as the user if `actor` is None, and note what it changed."""
        self._history.append(f"{actor.id if actor else 'user'}: {description}")
        before = self.project.tree()
        action()
        self._note(actor, before, self.project.tree())

    def _note(self, actor, before, after):
        for path in (p for p in before.keys() | after.keys() if before.get(p) != after.get(p)):
            for run in self._runs:
                if run is actor:
                    run.originals.setdefault(path, before.get(path))
                else:
                    run.shared |= {path} & run.originals.keys()
                    run.exposed |= words({path: before[path]} if path in before else {})

    def _file(self):
        files = [p for p, (_, held) in self.project.tree().items() if isinstance(held, bytes)]
        return self.dice.choice(sorted(set(files) - {".gitignore"}) or ["a"])

    def _live_run(self):
        return self.dice.choice([run for run in self._runs if run.server])

    def _script(self):
        choose = self.dice.choice
        return "; ".join(
            command.format(
                file=self._file(),
                name=choose(NAMES),
                folder=choose(FOLDERS),
                other=choose(FOLDERS),
                word=f"run{next(self._numbers)}",
                mode=choose(["600", "640", "755"]),
            )
            for command in self.dice.choices(COMMANDS, k=choose([1, 1, 1, 3]))
        )

    def _command(self):
        run, script = self._live_run(), self._script()

        def call():
            text, _ = run.server.attempt("cmd_run", argv=["sh", "-c", script])
            assert "could not be" not in text, text

        self._act(run, call, script)

    def _tool(self):
        run, file, name = self._live_run(), self._file(), self.dice.choice(NAMES)
        tool, arguments = self.dice.choice(
            [
                ("fs_write", {"path": name, "content": self._content("run"), "overwrite": True}),
                ("fs_move", {"source": file, "destination": name}),
                ("fs_delete", {"path": file}),
            ]
        )
        run.server.attempt("fs_read", path=name)
        shown = {key: str(value)[:12] for key, value in arguments.items()}
        self._act(run, lambda: run.server.attempt(tool, **arguments), f"{tool} {shown}")

    def _type(self):
        name = self.dice.choice(NAMES)

        def save():
            with suppress(OSError):
                self.project.write({name: self._content("user")})

        self._act(None, save, f"saves {name}")

    def _kill(self):
        run, script = self._live_run(), self._script()
        seconds = f"600.{os.getpid()}"

        def call():
            with suppress(ServerDiedError):
                run.server.attempt("cmd_run", argv=["sh", "-c", f"{script}; sleep {seconds}"])

        def call_and_kill():
            (calling := threading.Thread(target=call)).start()
            wait_until(lambda: sleepers(seconds))
            run.server.process.kill()
            run.server.process.wait()
            calling.join()
            wait_until(lambda: not sleepers(seconds))

        self._act(run, call_and_kill, f"killed after {script}")
        run.server = None
        self._start_run()

    def _reverse(self, run, how):
        async def reverse(records):
            return await getattr(await records.get(run.id), how)()

        before = self.project.tree()
        try:
            done = self._ask(reverse)
        except BridgeError as refusal:
            assert "Nothing was touched" in str(refusal), refusal  # noqa: PT017
            assert self.project.tree() == before
            done = None
        self._history.append(f"{run.id}: {how} {done}, left {getattr(done, 'left', None)}")
        return done

    def _undo(self):
        run, before = self.dice.choice(self._runs[-4:]), self.project.tree()
        done = self._reverse(run, "undo")
        after = self.project.tree()
        if done is None:
            self.seen["refused"] += 1
            assert run.shared, "only somebody else's change is a conflict"
            self._retire(run)
            return
        self.seen["partial" if done.left else "complete"] += 1
        missing = {w for w in words(before) - words(after) if w.startswith(b"user")} - run.exposed
        assert not missing, f"the only trace of {missing} was taken away"
        if not done.left:
            for path in run.originals.keys() - run.shared:
                assert is_restored(path, run.originals[path], before, after), f"{path} is not back"
        if after != before:
            assert self._reverse(run, "redo") is not None
            assert self.project.tree() == before, "redo brings all of it back"
            assert self._reverse(run, "undo") == done
            assert self.project.tree() == after
        self._note(run, before, after)
        if done.left:
            self._retire(run)
        else:
            run.originals.clear()

    def _retire(self, run):
        """A run with a conflict or a loss keeps it, so most of the game goes on with a new one."""
        if run.server and self.dice.random() < 0.5:
            run.server.process.terminate()
            run.server = None
            self._start_run()

    def _redo(self):
        run = self.dice.choice(self._runs[-4:])
        self._act(run, lambda: self._reverse(run, "redo"), "redo")
        run.shared |= run.originals.keys()


def words(tree):
    found = set()
    for _, held in tree.values():
        while isinstance(held, bytes) and held:
            found.update(re.findall(rb"(?:user|run)\d+(?=\n)", held))
            try:
                held = gzip.decompress(held)
            except (OSError, EOFError):
                break
    return found


def is_restored(path, original, before, after):
    """Whether a complete undo did its part. It leaves what is ignored and merely added."""
    now = after.get(path)
    if now == original:
        return True
    is_ignored = path.endswith(".db") or "data" in path.split("/")
    if original is None:
        return is_ignored or (now[1] is False and any(p.startswith(f"{path}/") for p in after))
    has_grown = now and isinstance(now[1], bytes) and isinstance(original[1], bytes)
    return is_ignored and has_grown and now[1].startswith(original[1])
