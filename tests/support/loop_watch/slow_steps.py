"""Notes each step of a loop in which the product used much CPU time. Waiting does not count."""

import asyncio
import gc
import signal
import threading
import time
from collections import Counter

from tests.support.loop_watch.stacks import blame

LIMIT_S = 0.25
_SAMPLE_S = 0.02


class SlowSteps:
    """Calls `note(seconds, blame)` for each. Samples come by signal, so from the main thread."""

    def __init__(self, note):
        self._note = note
        self._spent = Counter()
        self._sampled_at = 0.0

    def install(self, monkeypatch):
        # asyncio has no public hook around a step, and its debug mode counts wall time.
        run = asyncio.Handle._run

        def step(handle):
            if not _in_main_thread():
                return run(handle)
            self._sampled_at = time.thread_time()
            signal.setitimer(signal.ITIMER_PROF, _SAMPLE_S, _SAMPLE_S)
            try:
                return run(handle)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
                spent, self._spent = self._spent, Counter()
                if spent.total() > LIMIT_S:
                    self._note(spent.total(), spent.most_common(1)[0][0])

        signal.signal(signal.SIGPROF, self._sample)
        gc.callbacks.append(self._leave_out_collection)
        monkeypatch.setattr(asyncio.Handle, "_run", step)

    def _sample(self, number, frame):
        now = time.thread_time()
        seconds, self._sampled_at = now - self._sampled_at, now
        if frame.f_code is not self._leave_out_collection.__code__ and (found := blame(frame)):
            self._spent[found] += seconds

    def _leave_out_collection(self, phase, details):
        """A full collection is slow because of all that pytest holds."""
        if details["generation"] == 2 and _in_main_thread():
            self._sampled_at = time.thread_time()


def _in_main_thread():
    return threading.get_ident() == threading.main_thread().ident
