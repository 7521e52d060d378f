"""Puts what the watch finds into pytest's reports, which xdist carries from its workers."""

from collections import defaultdict

import pytest

from tests.support.loop_watch.blocking import BlockingCalls
from tests.support.loop_watch.slow_steps import LIMIT_S, SlowSteps

_offences = {}
_slow_steps = []


def pytest_addoption(parser):
    parser.addini(
        "blocking_fails", "a test fails if the product blocks the event loop", "bool", default=False
    )


def pytest_configure(config):
    monkeypatch = pytest.MonkeyPatch()
    config.add_cleanup(monkeypatch.undo)
    BlockingCalls(_note_offence).install(monkeypatch)
    SlowSteps(_note_slow_step).install(monkeypatch)


def _note_offence(what, blame):
    _offences.setdefault(f"{what} in {blame.place}", blame.stack)


def _note_slow_step(seconds, blame):
    _slow_steps.append((seconds, blame.place))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    report.loop_offences, report.slow_steps = dict(_offences), list(_slow_steps)
    _offences.clear()
    _slow_steps.clear()
    if report.loop_offences and not report.failed and item.config.getini("blocking_fails"):
        report.outcome = "failed"
        report.longrepr = "The product blocked the event loop. Move this to a worker thread:\n" + (
            "".join(f"\n{offence}\n{stack}" for offence, stack in report.loop_offences.items())
        )
    return report


def pytest_terminal_summary(terminalreporter):
    tests_by_offence, slow_steps = defaultdict(set), []
    for reports in terminalreporter.stats.values():
        for report in reports:
            for offence in getattr(report, "loop_offences", ()):
                tests_by_offence[offence].add(report.nodeid)
            slow_steps += [(*step, report.nodeid) for step in getattr(report, "slow_steps", ())]
    if tests_by_offence:
        terminalreporter.section("calls that blocked the event loop")
        for offence, tests in sorted(tests_by_offence.items()):
            terminalreporter.line(f"{offence} (tests: {len(tests)}, such as {min(tests)})")
    if slow_steps:
        terminalreporter.section(f"steps of the event loop with over {LIMIT_S} s of CPU time")
        for seconds, place, test in sorted(slow_steps, reverse=True):
            terminalreporter.line(f"{seconds:.2f} s, most in {place} ({test})")
