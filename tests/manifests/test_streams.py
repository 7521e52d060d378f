"""Events that the real programs give only under conditions that a test cannot easily set up."""

import re

import pytest

from harness_manifests import manifests
from harness_manifests.opencode.stream import StreamParser
from harness_manifests.reports import Failed, Finished, StillWorking, Used
from tests.support.project import CHECKOUT


def tool_use(tool, **state):
    return {"type": "tool_use", "part": {"tool": tool, "state": state}}


@pytest.mark.parametrize(
    ("event", "codes"),
    [
        (tool_use("bash", status="completed"), ["breach"]),
        (tool_use("read", status="error", error="File not found"), ["breach"]),
        (tool_use("other_read", status="completed"), ["breach"]),
        (tool_use("bash", status="error", error="Model tried to call unavailable tool"), []),
        (tool_use("bridge_fs_read", status="error", error="error[denied]"), []),
    ],
)
def test_opencode_tells_a_tool_that_ran_from_one_that_was_refused(event, codes):
    assert [r.code for r in StreamParser().feed(event) if isinstance(r, Failed)] == codes


def test_opencode_may_go_on_after_what_looked_like_its_result():
    tokens = {"input": 1, "output": 2, "reasoning": 4, "cache": {"read": 8, "write": 16}}
    finish = {"type": "step_finish", "part": {"reason": "stop", "tokens": tokens, "cost": 0.5}}
    parser = StreamParser()
    assert list(parser.feed(finish)) == [Used(25, 8, 6, 0.5), Finished("")]
    assert StillWorking() in parser.feed({"type": "step_start", "sessionID": "s"})


def test_no_code_outside_a_harnesss_folder_names_it():
    quoted_id = re.compile(rf"""["']({"|".join(manifests())})["']""")
    folders = ("server/**", "tools/**", "policy/**", "manifests/*")
    sources = [path for folder in folders for path in CHECKOUT.glob(f"{folder}/*.py")]
    assert len(sources) > 50
    assert [path for path in sources if quoted_id.search(path.read_text())] == []
