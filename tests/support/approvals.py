"""Calls that wait for a person, and the person at a second terminal."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

import anyio

from harness_bridge import Answer


async def harness(project, *arguments, **options):
    """The command line, while a bridge in this process goes on serving."""
    return await anyio.to_thread.run_sync(partial(project.harness, *arguments, **options))


async def waiting(project, number=1):
    """The queue, once it holds so many requests."""
    with anyio.fail_after(60):
        while len(requests := await anyio.to_thread.run_sync(project.json, "approvals")) < number:
            pass
    return requests


@asynccontextmanager
async def meanwhile(call):
    task = asyncio.ensure_future(call)
    try:
        yield task
    finally:
        task.cancel()


def pending_id(text):
    return text.split("`harness ")[1].split()[1].rstrip("`")


class Person:
    """An approver who gives these answers in turn, then says no."""

    def __init__(self, *answers):
        self._answers, self.requests = list(answers), []

    async def __call__(self, request):
        self.requests.append(request)
        return self._answers.pop(0) if self._answers else Answer.deny("Asked again.")


class Approver:
    """Agrees to everything, after doing whatever `meanwhile` does."""

    def __init__(self, meanwhile=lambda: None):
        self.requests, self.meanwhile = [], meanwhile

    async def __call__(self, request):
        self.requests.append(request)
        self.meanwhile()
        return Answer.allow()
