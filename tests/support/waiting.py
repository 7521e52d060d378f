"""Waiting for what another process or thread does."""

import time


def wait_until(condition, timeout=90):
    """Poll until `condition()` is true, and return that value. It blocks the calling thread."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"it did not happen within {timeout} s"
        time.sleep(0.02)
    return result
