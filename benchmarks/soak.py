"""make soak: 50,000 mixed calls from 8 clients on one folder, with servers killed at random.

Half of the clients keep one server throughout, which shows whether memory and files stay flat.
"""

import random
import sqlite3
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field

from benchmarks.bench import isolate
from benchmarks.client import ServerDiedError, bridge
from harness_bridge.base.locations import state_folder
from tests.support.project import Project

CLIENTS, CALLS = 8, 50_000
SHARED = ["shared0.txt", "shared1.txt"]
MIX = {
    "read": 58,
    "edit": 14,
    "pair": 8,
    "denied": 8,
    "list": 5,
    "search": 4,
    "status": 2,
    "command": 1,
}
POLICY = 'extends = "coding"\n[[allow]]\ncommands = ["true"]'


@dataclass
class Worker:
    number: int
    project: Project
    policy: str
    answered: Counter = field(default_factory=Counter)
    written: list = field(default_factory=list)
    """Each acknowledged edit: its files, and the line that it added."""
    samples: list = field(default_factory=list)
    kills: int = 0

    def work(self):
        dice, left = random.Random(self.number), CALLS // CLIENTS
        while self.answered.total() < left:
            with bridge(self.project.root, self.policy) as self.server:
                killer = threading.Timer(dice.uniform(0.5, 8), self.server.process.kill)
                if self.number % 2:
                    killer.start()
                try:
                    while self.answered.total() < left:
                        self.step(dice)
                except ServerDiedError:
                    assert self.number % 2, "a server died that nobody killed"
                    self.kills += 1
                    with suppress(BrokenPipeError):
                        self.server.process.stdin.close()
                    self.server.process.stdin = None
                killer.cancel()
        return self

    def step(self, dice):
        own = [f"own{self.number}a.txt", f"own{self.number}b.txt"]
        match dice.choices(list(MIX), list(MIX.values()))[0]:
            case "read":
                self.call("fs_read", path=dice.choice(own + SHARED), limit=40)
            case "edit":
                self.add_line([dice.choice(SHARED)])
            case "pair":
                self.add_line(own)
            case "denied":
                self.call("fs_read", "error[denied]", path=".env")
            case "list":
                self.call("fs_list")
            case "search":
                self.call("fs_search", pattern="^top$")
            case "status":
                self.call("git_status")
            case "command":
                self.call("cmd_run", argv=["true"])
        if self.number % 2 == 0 and self.answered.total() >= 1000 * (len(self.samples) + 1):
            self.samples.append((self.server.memory_mib(), self.server.open_files()))

    def add_line(self, paths):
        for path in paths:
            self.call("fs_read", path=path, limit=1)
        line = f"c{self.number}-{self.kills}-{self.answered.total()}"
        edits = [{"path": path, "old": "top\n", "new": f"top\n{line}\n"} for path in paths]
        if self.call("fs_edit", "error[stale]", edits=edits):
            self.written.append((paths, line))

    def call(self, tool, tolerated=None, **arguments):
        text, succeeded = self.server.attempt(tool, **arguments)
        assert succeeded or (tolerated and text.startswith(tolerated)), text
        self.answered[tool, "ok" if succeeded else tolerated[6:-1]] += 1
        return succeeded


def problems(project, workers):
    with bridge(project.root):  # one more start, to recover from the last kill
        lines = {
            path: project.read(path).split() for path in project.tree() if path.endswith(".txt")
        }
    for worker in workers:
        for paths, line in worker.written:
            yield from (f"{line} is not once in {p}" for p in paths if lines[p].count(line) != 1)
        if lines[f"own{worker.number}a.txt"] != lines[f"own{worker.number}b.txt"]:
            yield f"an edit of client {worker.number} was half applied"
        if worker.samples:
            (memory, files), (memory_then, files_then) = worker.samples[-1], worker.samples[1]
            if memory > 1.1 * memory_then or files > files_then + 2:
                yield f"server {worker.number} grew: {worker.samples}"
    yield from (f"{path} was left behind" for path in project.tree().keys() - {*lines, ".env"})
    with closing(sqlite3.connect(state_folder() / "ledger.db")) as ledger:
        if (integrity := ledger.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
            yield integrity
        recorded = Counter(ledger.execute("SELECT tool, outcome FROM calls"))
    answered = sum((worker.answered for worker in workers), Counter())
    yield from (
        f"{n} answered calls {kind} are not in the log" for kind, n in (answered - recorded).items()
    )


if __name__ == "__main__":
    project = Project(isolate() / "soak")
    names = SHARED + [f"own{number}{side}.txt" for number in range(CLIENTS) for side in "ab"]
    project.commit(dict.fromkeys(names, "top\n") | {".env": "KEY=made-up\n"})
    policy, began = project.policy(POLICY), time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as pool:
        workers = list(pool.map(Worker.work, (Worker(n, project, policy) for n in range(CLIENTS))))
    print(
        f"{sum(worker.answered.total() for worker in workers):,} calls in "
        f"{time.monotonic() - began:.0f} s; "
        f"{sum(len(worker.written) for worker in workers):,} acknowledged edits; "
        f"{sum(worker.kills for worker in workers)} servers killed."
    )
    for worker in workers[::2]:
        trend = ", ".join(f"{memory:.0f} MiB/{files}" for memory, files in worker.samples)
        print(f"Server {worker.number}, memory/open files at each 1,000 calls: {trend}")
    found = list(problems(project, workers))
    print("\n".join(found[:20]) or "No edit or record was lost, and nothing grew.")
    sys.exit(bool(found))
