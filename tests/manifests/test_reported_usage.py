"""Whatever figures a harness reports, only finite numbers of the right type are passed on."""

import json
import math

import pytest

from harness_manifests.claude import stream as claude
from harness_manifests.codex import stream as codex
from harness_manifests.cursor import stream as cursor
from harness_manifests.opencode import stream as opencode
from harness_manifests.reports import Finished, Used

BAD = [math.nan, math.inf, -math.inf, 1e308, 10**400, -1, "7", True, [7], {"total": 7}]


def from_claude(count, cost=None):
    return claude.StreamParser().feed(
        {
            "type": "result",
            "usage": {"input_tokens": count, "cache_read_input_tokens": 0, "output_tokens": 2},
            "model_usage_since_last_result": {"a-model": {"costUSD": cost}},
        }
    )


def from_codex(count):
    usage = {"input_tokens": count, "cached_input_tokens": 0, "output_tokens": 2}
    return codex.StreamParser(has_key=True).feed({"type": "turn.completed", "usage": usage})


def from_cursor(count):
    usage = {"inputTokens": count, "outputTokens": 2}
    return cursor.StreamParser().feed({"type": "result", "subtype": "success", "usage": usage})


def from_opencode(count, cost=None):
    step = {"reason": "stop", "tokens": {"input": count, "output": 2}, "cost": cost}
    return opencode.StreamParser().feed({"type": "step_finish", "part": step})


@pytest.mark.parametrize("reports", [from_claude, from_codex, from_cursor, from_opencode])
def test_a_bad_count_drops_the_usage_and_keeps_the_result(reports):
    for count in [*BAD, 1.5]:
        assert list(reports(count)) == [Finished("")], count
    for count, expected in [(7, "[7, 2]"), (7.0, "[7, 2]"), (None, "[0, 2]")]:
        used, _ = reports(count)
        assert json.dumps([used.input_tokens, used.output_tokens]) == expected


@pytest.mark.parametrize("reports", [from_claude, from_opencode])
def test_a_bad_cost_is_unknown(reports):
    for cost in BAD:
        assert list(reports(7, cost)) == [Used(7, 0, 2, None), Finished("")], cost
    assert next(reports(7, 0.25)) == Used(7, 0, 2, 0.25)


def test_a_parser_cannot_make_a_bad_report_by_hand():
    for value in (math.nan, math.inf, "7", True):
        with pytest.raises(TypeError, match="token count"):
            Used(value, 0, 0)
        with pytest.raises(TypeError, match="cost"):
            Used(0, 0, 0, value)
