"""What a reader of a served run's events gets when it falls behind."""

import pytest

from harness_bridge.events import Notice, RunFinished, Text
from harness_bridge.runs.feed import EventFeed


@pytest.mark.parametrize(
    ("count", "size", "kept"),
    [(9_999, 1, 9_999), (30_000, 1, 9_999), (100, 1 << 20, 31), (3, 40 << 20, 3)],
)
async def test_a_reader_is_told_how_many_events_it_missed(count, size, kept):
    feed, text = EventFeed(256), "x" * size
    reader = feed.read()
    sent = [Text(run="r", turn=1, seq=seq, text=text) for seq in range(1, count + 1)]
    sent.append(RunFinished(run="r", turn=1, seq=count + 1, status="finished"))
    for event in sent:
        feed.add(event)
    expected = sent[count - kept :]
    if dropped := count - kept:
        words = (
            f"{dropped:,} events were dropped, because they were not read in time. "
            "All are stored: harness log r --events"
        )
        expected.insert(0, Notice(run="r", turn=1, seq=dropped, text=words))
    assert [event async for event in reader] == expected
    assert [event async for event in feed.read()] == sent[-min(kept + 1, 256) :]
