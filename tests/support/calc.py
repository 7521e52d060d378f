"""A repository with one bug, and the steps of a scripted model that fixes it."""

from harness_bridge.testing import Call

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
FILES = {
    "calc.py": BUGGY,
    "test_calc.py": "import unittest\nfrom calc import add\n"
    "class Add(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n",
    "Makefile": "test:\n\tpython -B -m unittest -q\n",
}
READ = Call("fs_read", {"path": "calc.py"})


def edit(old, new):
    return Call("fs_edit", {"edits": [{"path": "calc.py", "old": old, "new": new}]})


FIX = edit("a - b", "a + b")
WRONG_FIX = edit("a - b", "a * b")
