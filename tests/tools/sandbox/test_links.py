"""The index of links stays equal to a fresh walk, with inotify and without."""

import os
import random
import shutil
from contextlib import closing, suppress

import pytest

from harness_tools.sandbox.folder_watch import FolderWatch
from harness_tools.sandbox.links import LinkIndex


@pytest.mark.parametrize("subscribes", [True, False])
def test_the_index_follows_any_changes(project, subscribes):
    dice, root, watch = random.Random(3), project.root, FolderWatch()
    project.write({f"{outer}/{inner}/file": "" for outer in "abcdefgh" for inner in "abcdef"})
    if subscribes:
        watch.allow_subscribing()

    def place():
        return root.joinpath(*dice.choices("abcdefgh", k=dice.randint(1, 3)))

    moves = [
        *[lambda: (place() / dice.choice("xyz")).symlink_to(dice.choice("pq"))] * 3,
        *[lambda: place().mkdir(parents=True)] * 3,
        lambda: (place() / dice.choice("xyz")).unlink(),
        lambda: place().rename(place()),
        lambda: shutil.rmtree(place()),
    ]
    most = 0
    with closing(LinkIndex(f"{root}/", lambda folder, name: True, watch)) as index:
        for _ in range(300):
            for move in dice.choices(moves, k=6):
                with suppress(OSError):
                    move()
            links = {str(path): os.readlink(path) for path in root.rglob("*") if path.is_symlink()}
            assert (index.glance() or index.look()).links == links
            most = max(most, len(links))
    assert most > 10
