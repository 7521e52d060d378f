"""No patch takes a time that grows faster than it and its file."""

import pytest

from harness_tools.errors import ToolError
from harness_tools.text.patch import apply_hunks, parse_patch


def patched(body, text):
    (file,) = parse_patch(f"*** Begin Patch\n*** Update File: f\n{body}*** End Patch\n")
    return apply_hunks("f", text, file.hunks, may_show=lambda _: True)[0]


def test_many_hunks_may_share_an_anchor():
    numbers = range(20_000)
    body = "".join(f"@@ def\n-x{n}\n+y\n" for n in numbers)
    text = "".join(f"def f{n}\nx{n}\n" for n in numbers)
    assert patched(body, text) == "".join(f"def f{n}\ny\n" for n in numbers)


def test_many_anchors_may_nest():
    assert patched("@@ d\n" * 50_000 + "-x\n", "d\n" * 50_000 + "x\n") == "d\n" * 50_000


def test_a_search_past_the_limit_is_refused():
    with pytest.raises(ToolError, match="Send fewer hunks"):
        patched("@@ d\n" * 20_000 + "-x\n", "d\n" * 50_000 + "x\n")


def test_a_long_run_of_combining_marks():
    with pytest.raises(ToolError, match="does not fit"):
        patched("-b\n", "a" + "\u0316\u0301" * 500_000 + "\n")
