"""make soak, second part: the undo game of the tests, played long. Arguments: seeds from, to."""

import sys
from collections import Counter

from benchmarks.bench import isolate
from tests.support.project import Project
from tests.support.undo_game import UndoGame

MOVES = 100

if __name__ == "__main__":
    first, last = map(int, sys.argv[1:] or (100, 140))
    scratch, seen = isolate(), Counter()
    for seed in range(first, last):
        mode = "required" if seed % 2 else "off"
        seen += UndoGame(Project(scratch / str(seed)), seed, mode).play(MOVES)
    print(f"{last - first} games of {MOVES} moves, and nothing lost: {dict(seen)}")
