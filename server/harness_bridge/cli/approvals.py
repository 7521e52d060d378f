"""harness approvals, approve, deny and answer: the queue, from a second terminal."""

import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import anyio
import click

from harness_bridge import Answer, Records, Request
from harness_bridge.api.display import brief, escape_line
from harness_bridge.api.records import not_pending
from harness_bridge.api.tasks import background_tasks
from harness_bridge.cli.options import json_option
from harness_bridge.cli.records import asynchronous
from harness_bridge.cli.ui.formats import print_json
from harness_bridge.cli.ui.prompt import TerminalApprover
from harness_bridge.cli.ui.requests import show_request
from harness_bridge.cli.ui.terminal import Margined, labelled, open_console
from harness_bridge.errors import BridgeError, RefusalError

_BY = "queue"
_POLL_S = 0.1

_root_filter = click.option(
    "--root", type=click.Path(), metavar="DIR", help="Only this workspace's. Default: all."
)


@click.command()
@_root_filter
@json_option
@asynchronous
async def approvals(root: str | None, as_json: bool) -> None:
    """List the approvals and questions that are waiting, oldest first."""
    async with Records(root) as records:
        requests = [(r, (await records.get(r.run)).root) for r in await records.pending()]
    if as_json:
        print_json([asdict(request) | {"root": its_root} for request, its_root in requests])
        return
    console = open_console()
    for request, its_root in requests:
        console.print(_introduction(request, its_root))
        show_request(console, request)
        for prefix in request.remembers_prefix:
            console.print(labelled("  With --for and --prefix: ", prefix, "dim"))
        verb = (
            f"answer {request.id} TEXT" if request.kind == "question" else f"approve {request.id}"
        )
        console.print(f"  harness {verb}, or harness deny {request.id}\n")
    if not requests:
        console.print("Nothing is waiting.")


@click.command()
@click.argument("request_id", metavar="[ID]", required=False)
@click.option(
    "--for",
    "span",
    type=click.Choice(["run", "always"]),
    help="Also remember it for the rest of the run, or from now on.",
)
@click.option("--folder", is_flag=True, help="With --for: remember the folder, not only the files.")
@click.option(
    "--prefix",
    is_flag=True,
    help="With --for: remember the command with any further arguments, as in `cargo test ...`.",
)
@_root_filter
@asynchronous
async def approve(
    request_id: str | None,
    span: Literal["run", "always"] | None,
    folder: bool,
    prefix: bool,
    root: str | None,
) -> None:
    """Approve request ID. Without ID, watch the queue and ask about each request as it comes.

    Approving executes nothing. The change is made by the call that is waiting, or by the same
    call if it is repeated within 10 minutes.
    """
    if (span and request_id is None) or (folder and not span):
        raise click.UsageError("--for needs an ID, and --folder needs --for.")
    if prefix and (folder or not span):
        raise click.UsageError("--prefix needs --for, and goes without --folder.")
    if request_id is None:
        if not sys.stdin.isatty():
            raise BridgeError("Watching needs a terminal. Name an ID from `harness approvals`.")
        async with Records(root) as records:
            await _watch(records)
        return
    async with Records() as records:
        request = await _pending(records, request_id, "approval")
        remembered = request.remembers_folder if folder else request.remembers
        if span and not remembered:
            raise RefusalError(
                "This request has no one folder below the root. Leave out --folder."
                if request.remembers
                else "This request can only be approved once. Leave out --for."
            )
        given = Answer.allow(span or "once", folder=folder, by=_BY, prefix=prefix)
        await _give(records, request, given, "Approved")
    if span:
        remembered = request.remembers_prefix if prefix else remembered
        how_long = "for this run" if span == "run" else "from now on"
        click.echo(
            f"Once the call goes on, this is allowed {how_long}: {escape_line(brief(remembered))}"
        )


@click.command()
@click.argument("request_id", metavar="ID")
@click.option("--reason", metavar="TEXT", help="The model is told this.")
@asynchronous
async def deny(request_id: str, reason: str | None) -> None:
    """Refuse request ID."""
    async with Records() as records:
        await _give(
            records, await _pending(records, request_id), Answer.deny(reason, by=_BY), "Denied"
        )


@click.command()
@click.argument("request_id", metavar="ID")
@click.argument("text")
@asynchronous
async def answer(request_id: str, text: str) -> None:
    """Answer question ID with TEXT."""
    if not text.strip():
        raise BridgeError("The answer is empty. To give none, use `harness deny`.")
    async with Records() as records:
        request = await _pending(records, request_id, "question")
        await _give(records, request, Answer.reply(text, by=_BY), "Answered")


async def _pending(
    records: Records, request_id: str, kind: Literal["approval", "question"] | None = None
) -> Request:
    request = next((r for r in await records.pending() if r.id == request_id), None)
    if request is None:
        raise not_pending(request_id)
    if kind == "approval" and request.kind != kind:
        raise BridgeError(f"{request_id} is a question. Use `harness answer` or `harness deny`.")
    if kind == "question" and request.kind != kind:
        raise BridgeError(f"{request_id} is an approval. Use `harness approve` or `harness deny`.")
    return request


async def _give(records: Records, request: Request, given: Answer, done: str) -> None:
    await records.answer(request.id, given)
    open_console().print(labelled(f"{done}: ", request.summary, label_style="bold"))


def _introduction(request: Request, root: Path) -> Margined:
    where = f"{request.tool}, run {request.run} in {root}"
    return labelled(f"{request.id}  ", where, "dim", "bold")


async def _watch(records: Records) -> None:
    """Ask about each request as it comes, until interrupted."""
    console = open_console(stderr=True)
    approver = TerminalApprover(nullcontext)
    console.print("Waiting for requests. Ctrl-C ends this, and answers nothing.", style="dim")

    async def withdraw(request: Request, prompt: anyio.CancelScope) -> None:
        while request in await records.pending():  # noqa: ASYNC110 (another process writes it)
            await anyio.sleep(_POLL_S)
        prompt.cancel()

    while True:
        await anyio.sleep(_POLL_S)
        for request in (await records.pending())[:1]:
            console.print()
            heading = _introduction(request, (await records.get(request.run)).root)
            with anyio.CancelScope() as prompt:
                async with background_tasks() as tasks:
                    tasks.start_soon(withdraw, request, prompt)
                    given = await approver(request, [heading])
            if not prompt.cancelled_caught:
                try:
                    await records.answer(request.id, given)
                except RefusalError:
                    console.print("  Too late: it was answered elsewhere, or has ended.")
