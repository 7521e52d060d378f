"""Keeps a cancellation inside a host's function from passing for one of ours."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class StrayCancelError(Exception):
    """A host's function awaited a task or a future that somebody else had cancelled."""


@contextmanager
def hosts_code() -> Iterator[None]:
    """Make a stray cancellation a fault. As it is, it would cancel the task's whole group."""
    try:
        yield
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise
        raise StrayCancelError("the host's function awaited something cancelled") from error
